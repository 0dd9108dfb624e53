//! What sqlx's error says about retrying, for PostgreSQL, MySQL and SQLite.

use super::http::transport;
use crate::class::chain::links;
use crate::{ErrorClass, classify};
use sqlx::Error;
use sqlx::error::DatabaseError;
use std::io;

/// The numbers of MySQL's and MariaDB's errors that may pass. Their SQLSTATE is mostly the general `HY000`.
const MYSQL: [u16; 19] = [
    1213, 1614, // A deadlock.
    1205, 3572, // A lock was not to be had in time, or at once.
    1020, 3101, // Another transaction has changed the row.
    1040, 1203, 1226, 1637, // Too many connections, queries or transactions.
    1053, // The server shuts down.
    1152, 1158, 1159, 1160, 1161, 1927,
    4031, // The connection was aborted, killed or idle for too long.
    2013, // A proxy has lost the server.
];

/// The low byte of SQLite's codes that may pass: `BUSY`, `LOCKED`, `NOMEM`, `IOERR`, `FULL`, `PROTOCOL` and `SCHEMA`.
const SQLITE: [u32; 7] = [5, 6, 7, 10, 13, 15, 17];

/// PgBouncer gives all its own errors the SQLSTATE of a protocol violation. These may pass.
const PGBOUNCER: [&str; 7] = [
    "no more connections allowed",
    "query_wait_timeout",
    "client_login_timeout",
    "server conn crashed",
    "server shutting down",
    "server login has been failing",
    "pgbouncer cannot connect to server",
];

pub(crate) fn class(error: &Error) -> ErrorClass {
    let causes = || links(Some(error)).skip(1);
    match error {
        Error::Database(error) => of_database(&**error),
        Error::PoolTimedOut | Error::WorkerCrashed => ErrorClass::Transient,
        Error::Io(_) => transport::class_of_sending(causes()),
        Error::Tls(_) if causes().any(<dyn std::error::Error>::is::<io::Error>) => {
            transport::class_of_sending(causes())
        }
        // A migration's error holds that of its statement.
        _ => causes().find_map(|cause| cause.downcast_ref()).map_or(ErrorClass::Permanent, class),
    }
}

/// A downcast would need each driver as a dependency. But each writes its code ahead of the message in a
/// form of its own: SQLite as `(code: 5) `, MySQL as `1213 (40001): `, and PostgreSQL not at all.
fn of_database(error: &dyn DatabaseError) -> ErrorClass {
    let (text, message, code) =
        (error.to_string(), error.message(), error.code().unwrap_or_default());
    let is_transient = match text.strip_suffix(message).unwrap_or_default().split([' ', ':']).next()
    {
        Some("(code") => code.parse().is_ok_and(|code: u32| SQLITE.contains(&(code & 0xff))),
        Some(number) if !number.is_empty() => {
            number.parse().is_ok_and(|number| MYSQL.contains(&number))
        }
        // The server has closed a connection that was idle in a transaction.
        _ if code == "25P03" => true,
        _ if code == "08P01" => PGBOUNCER.iter().any(|start| message.starts_with(start)),
        _ => return classify::sqlstate(&code),
    };
    if is_transient { ErrorClass::Transient } else { ErrorClass::Permanent }
}
