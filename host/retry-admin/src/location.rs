//! Where the store is. That may hold a password, which no message is to repeat.

use crate::arguments::STORE_VARIABLE;
use anyhow::{Result, bail};
use retry_host::{Error, Store};
use std::ffi::OsString;
use std::path::PathBuf;

pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Location {
    pub fn parse(given: Option<OsString>) -> Result<Self> {
        let Some(given) = given.filter(|given| !given.is_empty()) else {
            bail!(
                "no store is named; give a SQLite file or a PostgreSQL URL with --store, or in {STORE_VARIABLE}"
            );
        };
        let text = given.to_string_lossy();
        match text.trim().split_once("://") {
            Some(("postgres" | "postgresql", rest)) => {
                // If a password has an unescaped `/`, `?` or `#`, its rest would be taken for the
                // host or the database.
                if rest.split_once(['/', '?', '#']).is_some_and(|(_, path)| path.contains('@')) {
                    bail!(
                        "the URL has an @ after a /, ? or #; in a password write these as %2F, %3F and %23, and elsewhere write @ as %40"
                    );
                }
                let database = rest.split('?').next().and_then(|address| address.split_once('/'));
                if database.is_some_and(|(_, name)| name.contains(['&', '='])) {
                    bail!("the URL's database has a & or =; begin its parameters with ?");
                }
                Ok(Self::Postgres(text.trim().to_owned()))
            }
            Some(_) => bail!(
                "the store's URL has an unknown scheme; begin it with postgres://, or give the path of a SQLite file"
            ),
            None if is_connection_string(&text) => bail!(
                "the store looks like a connection string; give a URL that begins with postgres://, or the plain path of a SQLite file"
            ),
            None => {
                // Refuses a user who cannot write the database. Even to read it, SQLite would leave
                // files beside it that the database's owner cannot write.
                match std::fs::File::options().append(true).open(&given) {
                    Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                        bail!(
                            "{text} cannot be written; run this as a user who may write it, even to read it"
                        )
                    }
                    _ => Ok(Self::Sqlite(given.into())),
                }
            }
        }
    }

    /// Creates and migrates nothing.
    pub async fn open(&self) -> Result<Store, Error> {
        match self {
            Self::Sqlite(path) => Store::existing_sqlite(path).await,
            Self::Postgres(url) => Store::existing_postgres(url).await,
        }
    }

    pub async fn create_or_migrate(&self) -> Result<Store, Error> {
        match self {
            Self::Sqlite(path) => Store::sqlite(path).await,
            Self::Postgres(url) => Store::postgres(url).await,
        }
    }
}

fn is_connection_string(text: &str) -> bool {
    let text = text.to_lowercase().replace(' ', "");
    ["sqlite:", "file:", "postgres:", "postgresql:", ":memory:"]
        .iter()
        .any(|start| text.starts_with(start))
        || ["host=", "dbname=", "user=", "password="].iter().any(|key| text.contains(key))
}

/// Hides each argument that may hold a password. A URL that was mistyped, or put in the wrong place,
/// comes back in a message as a path, a queue's name or an unknown argument.
pub fn without_secrets(message: &str) -> String {
    let given = std::env::args_os().chain(std::env::var_os(STORE_VARIABLE));
    given.fold(message.to_owned(), |message, given| {
        let given = given.to_string_lossy();
        let option = given.strip_prefix("--").and_then(|option| option.split_once('='));
        let value = option.map_or(&*given, |(_, value)| value);
        let has_credentials = value.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
        if has_credentials || value.to_lowercase().replace(' ', "").contains("password=") {
            message.replace(value, "(hidden, as it may hold a password)")
        } else {
            message
        }
    })
}
