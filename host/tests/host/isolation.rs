//! A destination that is down, an older worker and a result that the database refuses each harm
//! only themselves.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_database, on_every_store};
use futures_util::future::join_all;
use hostkit::database::Database;
use retry_host::{BoxError, ErrorKind, InvocationContext, InvocationRecord, Invoker};
use retry_runtime::ClassifyExt;
use serde::{Deserialize, Serialize};
use testkit::events::Events;

async fn nothing(_: u32, _: InvocationContext) -> Result<(), BoxError> {
    Ok(())
}

async fn down(_: InvocationRecord) -> Result<(), BoxError> {
    Err("down".into())
}

/// The first error from `invoke` that speaks of this many records. Events are added up to then.
async fn refusal(invoker: &Invoker<u32>, records: u32) -> String {
    loop {
        if let Err(error) = invoker.invoke(0).await {
            assert_eq!(error.kind(), ErrorKind::QueueFull);
            let message = error.to_string();
            let mut numbers = message.split(' ').filter_map(|word| word.parse::<u32>().ok());
            if message.contains("record") && numbers.next_back() >= Some(records) {
                return message;
            }
            tokio::task::yield_now().await;
        }
    }
}

async fn a_full_queue_names_the_destination_that_is_down(place: Place) {
    let invoker = place.start(Invoker::builder("f", nothing).capacity(5).on_success(down)).await;
    let expected = "the queue of \"f\" is full at 5 events, of which 5 are over and wait for `on_success` to take their records; mend the destination, purge the records, or set `record_capacity`";
    assert_eq!(refusal(&invoker, 5).await, expected);
    invoker.shutdown().await.unwrap();

    let (events, restarted) = (Events::collect(true), Invoker::builder("f", nothing).capacity(5));
    let restarted = place.start(restarted).await;
    assert_eq!(restarted.invoke(0).await.unwrap_err().to_string(), expected);
    restarted.drained().await.unwrap();
    let warning = events.json().pop().unwrap();
    assert_eq!(
        (&warning["level"], &warning["destination"]),
        (&"WARN".into(), &"on_success".into())
    );
}

async fn with_a_record_capacity_events_go_on(place: Place) {
    let runs = Log::new();
    let handler = logging!(runs, |_: u32, _: InvocationContext| runs.push(()));
    let builder = Invoker::builder("f", handler).capacity(5).record_capacity(30).on_success(down);
    let invoker = place.start(builder).await;
    for number in 1..=30 {
        invoker.invoke(0).await.unwrap();
        runs.reaches(number).await;
    }
    let message = refusal(&invoker, 30).await;
    assert!(
        message.contains("records that wait for `on_success`, and takes no event at 30"),
        "{message}"
    );
    assert!(runs.all().len() <= 35);
}

#[derive(Serialize, Deserialize)]
enum Old {
    Known,
}

#[derive(Serialize, Deserialize)]
enum New {
    Known,
    Added(u32),
}

async fn an_older_worker_leaves_what_it_cannot_read(place: Place) {
    let old = async |_: Old, _: InvocationContext| Ok::<(), BoxError>(());
    let old = place.start(Invoker::builder("f", old)).await;
    let runs = Log::new();
    let new = logging!(runs, |_: New, context: InvocationContext| runs.push(context.retry_count()));
    let new = place.start(Invoker::builder("f", new).concurrency(1)).await;
    join_all((0..300).map(|number| new.invoke(New::Added(number)))).await;
    new.drained().await.unwrap();
    assert_eq!(old.dead_letters(None, 1000).await.unwrap().len(), 0);
    assert_eq!(runs.all(), [0; 300]);
}

async fn what_no_worker_is_left_to_read_is_dead_lettered(place: Place) {
    let started = Log::new();
    let busy = logging!(started, |_: New, _: InvocationContext| {
        started.push(());
        std::future::pending::<()>().await;
    });
    let new = Invoker::builder("f", busy).concurrency(1).grace_period(std::time::Duration::ZERO);
    let new = place.start(new).await;
    new.invoke(New::Known).await.unwrap();
    started.reaches(1).await;
    let old = || Invoker::builder("f", async |_: Old, _: InvocationContext| Ok::<(), BoxError>(()));
    let olds = [place.start(old()).await, place.start(old()).await];
    let events = Events::collect(true);
    new.invoke(New::Added(7)).await.unwrap();
    while events.text().matches("left to another worker").count() < 2 {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    assert_eq!(new.dead_letters(None, 10).await.unwrap().len(), 0);
    drop(new);
    olds[0].drained().await.unwrap();
    let [letter] = &olds[1].dead_letters(None, 10).await.unwrap()[..] else { panic!() };
    assert!(letter.error_message().contains("unknown variant `Added`"), "{letter:?}");
}

on_every_store!(
    a_full_queue_names_the_destination_that_is_down,
    with_a_record_capacity_events_go_on,
    an_older_worker_leaves_what_it_cannot_read,
    what_no_worker_is_left_to_read_is_dead_lettered
);

async fn a_row_that_the_database_refuses_stops_no_other(database: Database) {
    let runs = Log::new();
    let handler = logging!(runs, |number: u32, _: InvocationContext| {
        runs.push(number);
        Err::<(), _>(format!("error {number};")).permanent()?;
    });
    let invoker =
        Invoker::builder("f", handler).store(database.store().await).start().await.unwrap();
    let (refuse, allow) = if database.is_postgres() {
        (
            "ALTER TABLE retry_dead_letters ADD CONSTRAINT picky CHECK (details NOT LIKE '%error 7;%');
             ALTER TABLE retry_queue ADD CHECK (payload <> '13')",
            "ALTER TABLE retry_dead_letters DROP CONSTRAINT picky",
        )
    } else {
        (
            "CREATE TRIGGER picky BEFORE INSERT ON retry_dead_letters WHEN new.details LIKE '%error 7;%'
                 BEGIN SELECT raise(ABORT, 'no'); END;
             CREATE TRIGGER fussy BEFORE INSERT ON retry_queue WHEN CAST(new.payload AS TEXT) = '13'
                 BEGIN SELECT raise(ABORT, 'no'); END",
            "DROP TRIGGER picky",
        )
    };
    database.execute(refuse).await;
    let accepted = join_all((0..100).map(|number| invoker.invoke(number))).await;
    let refused = (0..100).filter(|number| accepted[*number].is_err());
    assert_eq!(refused.collect::<Vec<_>>(), [13]);
    while invoker.dead_letters(None, 100).await.unwrap().len() < 98 {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    database.execute(allow).await;
    invoker.drained().await.unwrap();
    assert_eq!((invoker.dead_letters(None, 100).await.unwrap().len(), runs.all().len()), (99, 99));
}

on_every_database!(a_row_that_the_database_refuses_stops_no_other);
