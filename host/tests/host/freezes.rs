//! A worker freezes in the middle of a transaction on PostgreSQL, and the others go on.

use crate::log::{Log, logging};
use hostkit::database::{Database, setting};
use retry_host::{BoxError, EventRef, InvocationContext, InvokeOptions, Invoker, Store};
use retry_runtime::RetryPolicy;
use std::sync::Arc;
use testkit::time::{secs, until};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;

/// Passes bytes on for as long as `goes_on` allows, and then leaves the connection open and unread.
async fn pass<F: Future<Output = bool>>(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut goes_on: impl FnMut(usize) -> F,
) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        if !goes_on(length).await {
            std::future::pending::<()>().await;
        }
        if to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}

/// Gives each connection to `serve`, and returns the database's URL through it.
async fn relay<F>(database: &Database, serve: impl Fn(TcpStream) -> F + Send + 'static) -> String
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = database.location_at(&listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            client.set_nodelay(true).unwrap();
            tokio::spawn(serve(client));
        }
    });
    url
}

/// Sixteen events of 900 KB, and a worker whose connections all freeze while it reads them.
async fn frozen_in_a_claim<S, F>(
    database: &Database,
    connect: impl Fn() -> F + Send + 'static,
) -> Vec<String>
where
    S: AsyncRead + AsyncWrite + Send + 'static,
    F: Future<Output = std::io::Result<S>> + Send + 'static,
{
    let queue = database.store().await.queue::<String>("f");
    let (frozen, mut is_frozen) = watch::channel(false);
    let url = relay(database, move |client| {
        let (server, frozen, mut received) = (connect(), frozen.clone(), 0);
        async move {
            let (from_client, to_client) = client.into_split();
            let (from_server, to_server) = tokio::io::split(server.await.unwrap());
            let answers = pass(from_server, to_client, |length| {
                received += length;
                frozen.send_modify(|is_frozen| *is_frozen |= received > 500_000);
                std::future::ready(!*frozen.borrow())
            });
            let requests = pass(from_client, to_server, |_| std::future::ready(!*frozen.borrow()));
            tokio::join!(answers, requests);
        }
    });
    let handler = async |_: String, _: InvocationContext| Ok::<(), BoxError>(());
    let store = Store::postgres(url.await).await.unwrap();
    let _worker = Invoker::builder("f", handler).store(store).start().await.unwrap();
    let ids = queue.invoke_all(vec!["x".repeat(900_000); 16]).await.unwrap();
    is_frozen.wait_for(|is_frozen| *is_frozen).await.unwrap();
    let writers = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'ClientWrite'";
    until(async || database.number(writers).await == 1).await;
    ids
}

/// No time limit of the server's ends a write to a Unix socket.
#[tokio::test]
async fn another_worker_gets_the_events_that_a_frozen_one_was_reading() {
    let (database, runs) = (Database::postgres().await, Log::new());
    let port = database.address().split_once(':').unwrap().1;
    let socket = format!("{}/.s.PGSQL.{port}", setting("POSTGRES_FOLDER"));
    frozen_in_a_claim(&database, move || UnixStream::connect(socket.clone())).await;
    let handler =
        logging!(runs, |_: String, context: InvocationContext| runs.push(context.retry_count()));
    let _other =
        Invoker::builder("f", handler).store(database.store().await).start().await.unwrap();
    assert_eq!(runs.reaches(16).await, [0; 16]);
}

#[tokio::test]
async fn such_an_event_can_be_cancelled_without_another_worker() {
    let database = Database::postgres().await;
    let address = database.address().to_owned();
    let ids = frozen_in_a_claim(&database, move || TcpStream::connect(address.clone())).await;
    let queue = database.store().await.queue::<String>("f");
    assert!(queue.cancel(EventRef::Id(&ids[0])).await.unwrap().is_some());
}

/// Each time that a connection sends something, the server has been waiting for it. That is where a
/// freeze would leave the server.
#[tokio::test]
async fn the_server_never_waits_for_a_process_that_has_locked_the_count() {
    let (database, found) = (Arc::new(Database::postgres().await), Log::new());
    database.store().await;
    let (observed, log) = (Arc::clone(&database), found.clone());
    let url = relay(&database, move |client| {
        let (database, found) = (Arc::clone(&observed), log.clone());
        async move {
            let server = TcpStream::connect(database.address()).await.unwrap();
            let locks = format!(
                "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
                 WHERE client_port = {} AND relation = 'retry_backlogs'::regclass AND mode = 'RowExclusiveLock'",
                server.local_addr().unwrap().port()
            );
            let ((from_client, to_client), (from_server, to_server)) =
                (client.into_split(), server.into_split());
            let look = |_| async { found.push(database.number(&locks).await) > 0 };
            tokio::join!(
                pass(from_client, to_server, look),
                pass(from_server, to_client, |_| async { true })
            );
        }
    });
    let store = Store::postgres(url.await).await.unwrap();
    let handler = async |order: u32, _: InvocationContext| order.checked_sub(1).ok_or("declined");
    let builder =
        Invoker::builder("it's \\ “f”", handler).policy(RetryPolicy::fixed_delay(0, secs(0)));
    let invoker = builder.store(store.clone()).start().await.unwrap();
    invoker.invoke_all(0..3).await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(invoker.redrive_all().await.unwrap(), 1);
    let delayed = invoker.invoke_with(7, InvokeOptions::new().delay(secs(600))).await.unwrap();
    assert!(invoker.cancel(EventRef::Id(&delayed)).await.unwrap().is_some());
    invoker.drained().await.unwrap();
    let refusing =
        Invoker::builder("g", handler).concurrency(0).store(store).start().await.unwrap();
    refusing.invoke(1).await.unwrap();

    assert!(
        found.all().len() > 20 && found.all().iter().all(|locks| *locks == 0),
        "{:?}",
        found.all()
    );
    let known = "SELECT count(*) FROM retry_backlogs WHERE backlog = 0 AND function IN ('it''s \\ “f”', 'g')";
    assert_eq!(database.number(known).await, 2);
}
