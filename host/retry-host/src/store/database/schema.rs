//! Whether a database's tables are ones that this release can use.

use crate::{Error, ErrorKind};

/// This stays 1 for as long as migrations only add, because every release accepts only its own version.
const SCHEMA_VERSION: i64 = 1;

/// What opening a database may do to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Opening {
    CreateOrMigrate,
    AsItIs,
}

/// What a database has of the store's tables.
#[derive(Clone, Copy)]
pub(in crate::store) struct Schema {
    pub version: i64,
    /// The number of migrations that have been applied. It is 0 if there are no tables.
    pub applied: usize,
}

impl Schema {
    pub(in crate::store) const MIGRATIONS: usize = 3;
    pub(in crate::store) const NONE: Self = Self { version: SCHEMA_VERSION, applied: 0 };

    pub(in crate::store) fn is_outdated(self) -> bool {
        self.version == SCHEMA_VERSION && self.applied < Self::MIGRATIONS
    }

    pub(in crate::store) fn check(self, store: &str) -> Result<(), Error> {
        let Self { version, applied } = self;
        let (kind, message) = if version != SCHEMA_VERSION {
            (
                ErrorKind::NewerSchema,
                format!(
                    "has schema version {version}, and this release of retry-host reads version {SCHEMA_VERSION}; upgrade retry-host"
                ),
            )
        } else if applied == 0 {
            (
                ErrorKind::NoSchema,
                "does not exist, or has no queue's tables; check its location".to_owned(),
            )
        } else if self.is_outdated() {
            (ErrorKind::OlderSchema, "has the tables of an earlier release; run `retry-admin migrate`, or start a worker of this release".to_owned())
        } else {
            return Ok(());
        };
        Err(Error::new(kind, format_args!("{store} {message}")))
    }
}
