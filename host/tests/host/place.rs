//! Runs one test on each kind of store.

use hostkit::database::Database;
use retry_host::{BoxError, Invoker, InvokerBuilder, NoStore, Store};
use retry_runtime::RetryPolicy;
use std::time::Duration;

const QUICK: RetryPolicy = RetryPolicy::fixed_delay(2, Duration::from_millis(30));

/// The memory store, or a database that can be opened again.
pub enum Place {
    Memory(Store),
    Database(Database),
}

impl Place {
    pub async fn store(&self) -> Store {
        match self {
            Self::Memory(store) => store.clone(),
            Self::Database(database) => database.store().await,
        }
    }

    pub async fn start<T>(&self, builder: InvokerBuilder<T, BoxError, NoStore>) -> Invoker<T>
    where
        T: serde::Serialize + serde::de::DeserializeOwned + 'static,
    {
        builder.store(self.store().await).policy(QUICK).start().await.unwrap()
    }
}

/// Each test takes a `Place`.
macro_rules! on_every_store {
    ($($test:ident),*) => {
        crate::place::suite!(memory, Place::Memory(retry_host::Store::memory()), $($test),*);
        crate::place::suite!(sqlite, Place::Database(Database::sqlite()), $($test),*);
        #[cfg(feature = "postgres")]
        crate::place::suite!(postgres, Place::Database(Database::postgres().await), $($test),*);
        #[cfg(feature = "postgres")]
        crate::place::suite!(pooler, Place::Database(Database::postgres().await.through_pooler()), $($test),*);
    };
}

/// Each test takes a `Database`.
macro_rules! on_every_database {
    ($($test:ident),*) => {
        crate::place::suite!(on_sqlite, Database::sqlite(), $($test),*);
        #[cfg(feature = "postgres")]
        crate::place::suite!(on_postgres, Database::postgres().await, $($test),*);
    };
}

/// The time limit only turns a hang into a failure.
macro_rules! suite {
    ($store:ident, $place:expr, $($test:ident),*) => {
        mod $store {
            #[allow(unused_imports)]
            use {crate::place::Place, hostkit::database::Database};
            $(
                #[tokio::test]
                async fn $test() {
                    let test = Box::pin(super::$test($place));
                    tokio::time::timeout(testkit::time::secs(180), test).await.expect("it hangs");
                }
            )*
        }
    };
}

pub(crate) use {on_every_database, on_every_store, suite};
