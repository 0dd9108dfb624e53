//! A mistake changes nothing, and no secret or escape code reaches the terminal.

use crate::admin::Admin;
use serde_json::json;

async fn only_migrate_touches_the_tables(admin: Admin) {
    for command in ["queues", "invoke f --create", "pause f", "migrate"] {
        admin.refused(command, "has no queue's tables").await;
    }
    assert_eq!(std::fs::read_dir(admin.path("")).unwrap().count(), 0);
    assert_eq!(admin.ok("migrate --create").await, "Created the tables.\n");
    assert_eq!(admin.json("migrate").await, [json!({"changed": false})]);
}

#[tokio::test]
async fn a_mistyped_path_creates_nothing() {
    only_migrate_touches_the_tables(Admin::sqlite()).await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn a_mistyped_database_gets_no_tables() {
    only_migrate_touches_the_tables(Admin::postgres("admin_empty").await).await;
}

#[tokio::test]
async fn another_programs_database_is_left_alone() {
    let admin = Admin::sqlite();
    rusqlite::Connection::open(&admin.location)
        .unwrap()
        .execute_batch("CREATE TABLE notes (text)")
        .unwrap();
    let before = std::fs::read(&admin.location).unwrap();
    admin.refused("migrate", "or pass --create").await;
    assert!(std::fs::read(&admin.location).unwrap() == before);
}

#[tokio::test]
async fn an_earlier_releases_database_is_migrated_only_when_told() {
    let admin = Admin::sqlite();
    std::fs::write(&admin.location, include_bytes!("../../../tests/data/store-v1.sqlite")).unwrap();
    for _ in 0..2 {
        admin.refused("queues", "run `retry-admin migrate`").await;
    }
    assert_eq!(admin.ok("migrate").await, "Migrated the tables.\n");
    let [stats] = &admin.json("queues").await[..] else { panic!() };
    let counts =
        ["waiting", "running", "deadLetters", "undelivered"].map(|name| stats[name].clone());
    assert_eq!(counts, [3, 0, 1, 1]);
}

#[tokio::test]
async fn a_mistyped_queue_or_id_changes_nothing() {
    let admin = Admin::sqlite();
    let ids = admin.add_letters("resize", &["a", "b"]).await;
    let before = admin.json("queues").await;
    for command in
        ["queues", "invoke", "pause", "resume", "dead-letters redrive", "records purge -y"]
    {
        admin
            .refused(&format!("{command} resise"), "no queue `resise`; the store has `resize`")
            .await;
    }
    admin
        .refused(&format!("dead-letters purge resize -y --id {} --id 7", ids[0]), "request id `7`")
        .await;
    admin.refused("records purge resize -y --error a", "are for dead letters").await;
    admin.refused("dead-letters purge resize -y --destination on_success", "is for records").await;
    admin
        .refused(
            "dead-letters purge resize",
            "delete 2 dead letters of `resize`, and there is no terminal",
        )
        .await;
    assert_eq!(admin.json("queues").await, before);
}

#[tokio::test]
async fn help_lists_only_the_conditions_that_apply() {
    let listed = async |line| {
        let help = Admin::sqlite().ok(line).await;
        ["--id", "--error", "--older-than", "--destination"].map(|option| help.contains(option))
    };
    assert_eq!(listed("dead-letters purge --help").await, [true, true, true, false]);
    assert_eq!(listed("records list --help").await, [true, false, false, true]);
}

#[tokio::test]
async fn conditions_narrow_what_is_changed() {
    let admin = Admin::sqlite();
    let ids = admin.add_letters("f", &["disk", "disk full", "net", "dns"]).await;
    assert_eq!(admin.json("dead-letters list f --limit 3").await.len(), 3);
    assert_eq!(
        admin.json("dead-letters purge f -y --older-than 1h").await,
        [json!({"deleted": 0})]
    );
    assert_eq!(
        admin.json("dead-letters purge f -y --older-than 0s --error disk").await,
        [json!({"deleted": 2})]
    );
    let redrive = format!("dead-letters redrive f --id {}", ids[2].to_uppercase());
    assert_eq!(admin.json(&redrive).await, [json!({"redriven": 1})]);
    assert_eq!(admin.json("dead-letters list f").await[0]["requestId"], ids[3]);

    let [record] = &admin.json(&format!("records show f {}", ids[1])).await[..] else { panic!() };
    assert_eq!(
        (&record["destination"], &record["payload"]["requestPayload"]),
        (&json!("on_failure"), &json!("disk full"))
    );
    assert_eq!(admin.ok("records redrive f").await, "Redrove 4 records.\n");
    assert_eq!(
        admin.ok("records purge f -y --destination on_success").await,
        "Deleted 0 records.\n"
    );
    assert_eq!(admin.ok("records purge f -y").await, "Deleted 4 records.\n");
}

#[tokio::test]
async fn stored_text_sends_no_escape_code() {
    const TEXT: &str = "\u{1b}[2J\u{9b}2J\u{7f}\u{202e}\r\nend";
    let admin = Admin::sqlite();
    let ids = admin.add_letters("f\u{202e}", &[TEXT, "damaged"]).await;
    let damage = "UPDATE retry_dead_letters SET payload = x'ff1b' WHERE id = 2;
                  INSERT INTO retry_pauses VALUES (char(27) || '[2J')";
    rusqlite::Connection::open(&admin.location).unwrap().execute_batch(damage).unwrap();
    let mut printed = admin.refused("pause g", "no queue").await;
    for list in ["dead-letters", "records"] {
        for command in ["list f\u{202e}", "export f\u{202e}", &format!("show f\u{202e} {}", ids[0])]
        {
            printed += &admin.ok(&format!("{list} {command}")).await;
        }
    }
    assert!(!printed.contains(['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\r']), "{printed:?}");
    let exported = admin.json("dead-letters export f\u{202e}").await;
    assert_eq!(
        [&exported[0]["payload"], &exported[0]["errorMessage"], &exported[1]["payloadBase64"]],
        [TEXT, TEXT, "/xs="]
    );
}

#[tokio::test]
async fn no_password_is_printed() {
    let mut admin = Admin::sqlite();
    admin.ok("migrate --create").await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = listener.local_addr().unwrap();
    drop(listener);
    let url = format!("postgres://app:hunter2@{closed}/shop");
    let mistakes = [
        (format!("queues --store {url}"), "shop at 127.0.0.1"),
        (format!("queues --store={}", url.replace("://", ":/")), "connection string"),
        (format!("queues --store {}", url.replace("postgres", "pg")), "unknown scheme"),
        (format!("queues --store {}", url.replace("hunter2", "1/hunter2")), "%2F"),
        ("queues --store user=app;Password=hunter2".to_owned(), "connection string"),
        (format!("queues --store postgres://app@{closed}/shop&password=hunter2"), "with ?"),
        (format!("invoke {url} --create"), "hidden"),
        ("migrate --create --store sqlite:hunter2.db".to_owned(), "connection string"),
        (format!("{url} queues"), "unrecognized subcommand"),
        (format!("queues {url}"), "no queue"),
    ];
    for (command, cause) in mistakes {
        assert!(!admin.refused(&command, cause).await.contains("hunter2"), "{command}");
    }
    admin.location = url;
    assert!(!admin.ok("--help").await.contains("hunter2"));
}

/// The export waits on its reader, and meanwhile older events get records.
#[tokio::test]
async fn an_export_has_every_record_that_was_there_at_its_start() {
    use tokio::io::{AsyncBufReadExt, BufReader};
    let admin = Admin::sqlite();
    admin.store().await;
    let db = rusqlite::Connection::open(&admin.location).unwrap();
    db.execute_batch(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 1600)
         INSERT INTO retry_queue (function, lane, due_at, enqueued_at, request_id, payload)
         SELECT 'f', iif(n BETWEEN 401 AND 1000, 0, 2), 0, 0, n, zeroblob(1000) FROM numbers;
         INSERT INTO retry_backlogs VALUES ('f', 1600)",
    )
    .unwrap();
    let mut export = tokio::process::Command::new(env!("CARGO_BIN_EXE_retry-admin"));
    export.args(["records", "export", "f", "--store", &admin.location]);
    let mut export = export.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(export.stdout.take().unwrap()).lines();
    let mut last = lines.next_line().await.unwrap().unwrap();
    db.execute_batch("UPDATE retry_queue SET lane = 2").unwrap();
    while let Some(line) = lines.next_line().await.unwrap() {
        last = line;
    }
    assert!(last.starts_with(r#"{"requestId":"1600""#) && export.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_redrive_says_how_many_letters_stayed_for_their_keys() {
    let admin = Admin::sqlite();
    let never = async |(): (), _: retry_host::InvocationContext| Ok::<(), retry_host::BoxError>(());
    let builder = retry_host::Invoker::builder("f", never).store(admin.store().await);
    let closed = builder.concurrency(0).start().await.unwrap();
    for _ in 0..3 {
        closed.invoke_with((), retry_host::InvokeOptions::new().key("k")).await.unwrap();
    }
    assert_eq!(admin.json("dead-letters export f").await[0]["key"], "k");
    assert!(admin.ok("dead-letters redrive f").await.contains("Redrove 1 dead letter. 2 stayed"));
    assert_eq!(
        admin.json("dead-letters redrive f").await,
        [serde_json::json!({ "redriven": 0, "stayed": 2 })]
    );
}
