//! The numbers come from the manuals of MySQL and MariaDB. A stand-in sends each to sqlx's own driver.

use crate::class;
use retry_runtime::ErrorClass::{Permanent, Transient};
use sqlx::{Connection, MySqlConnection};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

/// Connects to a server that greets with this error.
async fn refused(number: u16, state: &str, message: &str) -> sqlx::Result<MySqlConnection> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("mysql://app@{}/shop", listener.local_addr().unwrap());
    let error = [&[0xff][..], &number.to_le_bytes(), state.as_bytes(), message.as_bytes()].concat();
    // Three bytes of length, and the number 0 in the sequence.
    let packet = [&u32::try_from(error.len()).unwrap().to_le_bytes()[..], &error].concat();
    tokio::spawn(async move { listener.accept().await.unwrap().0.write_all(&packet).await });
    MySqlConnection::connect(&url).await
}

#[tokio::test]
async fn the_number_decides_and_not_the_sqlstate() {
    for (number, state, message, expected) in [
        (1213, "#40001", "Deadlock found", Transient),
        (1205, "#HY000", "Lock wait timeout exceeded", Transient),
        (3572, "#HY000", "NOWAIT is set", Transient),
        (1040, "#08004", "Too many connections", Transient),
        (1040, "", "Too many connections", Transient),
        (1203, "#42000", "too many connections of one user", Transient),
        (1053, "#08S01", "Server shutdown in progress", Transient),
        (4031, "#HY000", "", Transient),
        (1062, "#23000", "Duplicate entry '1213 (40001): ' for key", Permanent),
        (1452, "#23000", "a foreign key constraint fails", Permanent),
        (3819, "#HY000", "Check constraint is violated", Permanent),
        (1064, "#42000", "an error in the syntax", Permanent),
        (1045, "#28000", "Access denied", Permanent),
        (1251, "#08004", "Client does not support authentication protocol", Permanent),
        (1153, "#08S01", "a packet bigger than 'max_allowed_packet'", Permanent),
    ] {
        let result = refused(number, state, message).await;
        assert!(matches!(result, Err(sqlx::Error::Database(_))), "{number}");
        assert_eq!(class(result), expected, "{number}");
    }
}
