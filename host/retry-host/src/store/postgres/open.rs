//! Reads a PostgreSQL URL, makes the first connection, and brings the tables up to date.

use super::link::{ANSWER_LIMIT, Link};
use crate::store::database::Schema;
use crate::{Error, loggable};
use retry_runtime::fixed_delay_retry;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{AssertSqlSafe, Result, query};
use std::time::Duration;

const MIGRATIONS: [&str; Schema::MIGRATIONS] = [
    include_str!("migrations/1_queue.sql"),
    include_str!("migrations/2_workers.sql"),
    include_str!("migrations/3_operations.sql"),
];

/// For building an index on a long queue, or waiting for another process to.
const MIGRATION_LIMIT: Duration = Duration::from_secs(600);

pub(super) fn options(url: &str) -> Result<PgConnectOptions, Error> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::setting(format_args!(
            "the PostgreSQL URL is not valid: {cause}; write it as in postgres://user:password@host/database"
        ))
    };
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(refuse(&"it has another scheme"));
    }
    let url = without_stray_secrets(url).map_err(|cause| refuse(&cause))?;
    if has_several_hosts(&url) {
        return Err(Error::setting(
            "the PostgreSQL URL names several hosts, and a store takes one; give it a name or a proxy that leads to the primary",
        ));
    }
    let options: PgConnectOptions = url.parse().map_err(|error| refuse(&loggable(&error)))?;
    // In this mode alone sqlx asks rustls for the process's provider. If two are compiled in and
    // none has been chosen, rustls panics. One that has been chosen stays.
    #[cfg(feature = "postgres")]
    if matches!(options.get_ssl_mode(), PgSslMode::VerifyCa) {
        #[allow(deprecated, reason = "it is the provider that sqlx uses in the other modes")]
        let _ = rustls::crypto::ring::default_provider().install_default();
    }
    // PgBouncer refuses this setting, and no column holds a float.
    Ok(options.extra_float_digits(None))
}

/// libpq takes a list, in the address or in the parameters. sqlx would take it for one name or port.
fn has_several_hosts(url: &str) -> bool {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let hosts = address.split('/').nth(2).and_then(|authority| authority.rsplit('@').next());
    let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
    let places = parameters.filter(|(name, _)| ["host", "hostaddr", "port"].contains(name));
    let mut lists = places.map(|(_, value)| value).chain(hosts);
    lists.any(|list| list.contains(',') || list.to_uppercase().contains("%2C"))
}

/// A password in the wrong place would come back in messages, as a name. And sqlx logs the value of
/// each parameter that it does not know, such as `sslpassword`, so those values are left out.
fn without_stray_secrets(url: &str) -> Result<String, &'static str> {
    const KNOWN: &str = "sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert sslkey ssl-key \
        statement-cache-capacity host hostaddr port dbname user password application_name";
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (_, rest) = address.split_once("://").unwrap_or_default();
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err("it has an @ after a /, and in a password a / must be written as %2F");
    } else if database.contains('=')
        || authority.rsplit('@').next().is_some_and(|host| host.contains('='))
    {
        return Err("its parameters do not begin with ?");
    }
    let mut kept = Vec::new();
    for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
        if name != "password" && value.to_lowercase().contains("password=") {
            return Err("its parameters are not separated by &");
        } else if name.starts_with("options") || KNOWN.split(' ').any(|known| known == name) {
            kept.push(format!("{name}={value}"));
        } else if !name.contains('@') {
            kept.push(name.to_owned());
        }
    }
    Ok(format!("{address}?{}", kept.join("&")))
}

pub(super) fn code(error: &sqlx::Error) -> String {
    let code = error.as_database_error().and_then(sqlx::error::DatabaseError::code);
    code.unwrap_or_default().into_owned()
}

/// `sslmode=allow` means TLS if the server insists. sqlx takes it to mean no TLS.
pub(super) async fn connect(options: &mut PgConnectOptions) -> Result<Link> {
    match Link::connect(options).await {
        Err(error)
            if matches!(options.get_ssl_mode(), PgSslMode::Allow)
                && error.as_database_error().is_some() =>
        {
            *options = options.clone().ssl_mode(PgSslMode::Prefer);
            Link::connect(options).await
        }
        connected => connected,
    }
}

/// Whether a failure to open the store will last until someone changes a setting.
pub(super) fn is_setup(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => true,
        // This is how rustls reports a certificate that it does not trust.
        sqlx::Error::Io(error) => error.kind() == std::io::ErrorKind::InvalidData,
        // Credentials, no such database, no such schema, privileges. PgBouncer has one code for all.
        sqlx::Error::Database(refusal) => {
            ["28", "3D", "3F", "42501"].iter().any(|start| code(error).starts_with(start))
                || ["authentication failed", "no such database"]
                    .iter()
                    .any(|text| refusal.message().contains(text))
        }
        _ => false,
    }
}

pub(super) struct Tables {
    pub schema: Schema,
    /// The name of PostgreSQL's schema that holds them, quoted.
    pub namespace: String,
}

/// This takes no lock, and needs no privilege beyond reading.
pub(super) async fn tables(db: &mut Link) -> Result<Tables> {
    db.script("BEGIN").await?;
    let tables = find(db).await?;
    db.script("COMMIT").await?;
    Ok(tables)
}

async fn find(db: &mut Link) -> Result<Tables> {
    let search = query(
        "SELECT quote_ident(nspname), EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'retry_migrations')
         FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid AND relname = 'retry_schema'
         WHERE nspname = ANY (current_schemas(false)) ORDER BY array_position(current_schemas(false), nspname) LIMIT 1",
    );
    let Some((namespace, is_numbered)) = db.rows::<(String, bool)>(search).await?.pop() else {
        return Ok(Tables { schema: Schema::NONE, namespace: String::new() });
    };
    db.execute(query("SELECT set_config('search_path', $1, true)").bind(&namespace)).await?;
    let state = query(if is_numbered {
        "SELECT version, (SELECT max(number) FROM retry_migrations) FROM retry_schema"
    } else {
        "SELECT version, 1 FROM retry_schema"
    });
    let (version, applied): (i64, i32) = db.row(state).await?;
    Ok(Tables { schema: Schema { version, applied: applied.try_into().unwrap_or(0) }, namespace })
}

/// Applies the missing migrations in one transaction. While it waits for a table's lock, every
/// worker waits behind it. So it waits only a second for a lock, and then starts again.
#[fixed_delay_retry(30, "1s", level = "info", retry_if = |error| matches!(&*code(error), "55P03" | "40P01"))]
pub(super) async fn migrate(options: &PgConnectOptions) -> Result<Tables> {
    let mut db = Link::connect(options).await?;
    db.limit = MIGRATION_LIMIT;
    db.script(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10s';
         SELECT pg_advisory_xact_lock(hashtext('retry_schema')); SET LOCAL lock_timeout = '1s'",
    )
    .await?;
    // Another process may have come first.
    let applied = find(&mut db).await?.schema.applied;
    for (number, migration) in (1..).zip(MIGRATIONS).skip(applied) {
        db.script(migration).await?;
        if number > 1 {
            db.script(AssertSqlSafe(format!("INSERT INTO retry_migrations VALUES ({number})")))
                .await?;
        }
    }
    db.limit = ANSWER_LIMIT;
    let tables = find(&mut db).await?;
    db.script("COMMIT").await?;
    Ok(tables)
}
