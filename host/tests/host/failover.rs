//! PostgreSQL fails over to its standby, and the old server still answers.

use crate::log::{Log, logging};
use hostkit::database::setting;
use retry_host::{Error, InvocationContext, Invoker, Store};
use std::error::Error as _;
use std::process::{Command, Stdio};
use testkit::proxy::Proxy;
use testkit::time::{secs, until};
use tokio::time::timeout;

/// A server of its own, in a folder that is named for its port.
struct Server(u16);

fn shell(script: &str) -> bool {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{} sh -ec "$0""#, setting("POSTGRES_TOOLS")), script]);
    command
        .current_dir(setting("POSTGRES_FOLDER"))
        .stdout(Stdio::null())
        .status()
        .unwrap()
        .success()
}

async fn run(script: String) {
    assert!(tokio::task::spawn_blocking(move || shell(&script)).await.unwrap());
}

impl Server {
    /// `create` is a command that takes the folder as its last argument. The port is below the range
    /// of outgoing ones, so that no client can take it during a restart.
    async fn start(create: &str) -> Self {
        let mut ports = std::iter::repeat_with(|| fastrand::u16(15_000..20_000));
        let port = ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok());
        let server = Self(port.unwrap());
        run(format!("{create} {}", server.0)).await;
        server.control("start").await;
        server
    }

    async fn control(&self, action: &str) {
        let port = self.0;
        let options = format!("-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off");
        run(format!("pg_ctl -D {port} -l {port}.log -w -o '{options}' {action}")).await;
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        shell(&format!("pg_ctl -D {} -m immediate stop", self.0));
    }
}

fn is_read_only(error: &Error) -> bool {
    error.source().is_some_and(|cause| cause.to_string().contains("read-only transaction"))
}

#[tokio::test]
async fn work_goes_on_once_the_name_leads_to_the_new_primary() {
    let old = Server::start("initdb -U postgres -A trust --no-sync").await;
    let backup = format!("pg_basebackup -h 127.0.0.1 -p {} -U postgres -R -N -c fast -D", old.0);
    let (new, name) = (Server::start(&backup).await, Proxy::to(&old.address()).await.unwrap());
    let url = format!("postgres://postgres@{}/postgres", name.address);
    let (runs, gate) = (Log::new(), Log::new());
    let logs = (runs.clone(), gate.clone());
    let handler = logging!(logs, |number: u8, context: InvocationContext| {
        logs.0.push((number, context.retry_count()));
        logs.1.reaches(1).await;
    });
    let builder = Invoker::builder("f", handler).concurrency(2).timeout(secs(600));
    let worker = builder.store(Store::postgres(&url).await.unwrap()).start().await.unwrap();
    let producer = Store::postgres(&url).await.unwrap().queue::<u8>("f");
    producer.invoke_all(0..4).await.unwrap();
    runs.reaches(2).await;

    // The old primary comes back as the new one's standby, before the name has changed.
    old.control("stop").await;
    new.control("promote").await;
    let primary = format!("primary_conninfo = 'host=127.0.0.1 port={} user=postgres'", new.0);
    run(format!(r#"cd {}; touch standby.signal; echo "{primary}" >>postgresql.conf"#, old.0)).await;
    old.control("start").await;
    gate.push(());
    until(async || producer.invoke(9).await.is_err_and(|error| is_read_only(&error))).await;
    until(async || worker.invoke(9).await.is_err_and(|error| is_read_only(&error))).await;

    name.redirect(&new.address());
    let recovery = async {
        producer.invoke(4).await.unwrap();
        worker.drained().await.unwrap();
    };
    timeout(secs(30), recovery).await.expect("the worker keeps to the old server");
    let mut runs = runs.all();
    runs.sort_unstable();
    assert_eq!(runs, [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0)]);
}
