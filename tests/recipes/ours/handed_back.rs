use retry_runtime::{Retries, RetryPolicy};
use std::{fs::File, path::Path, time::Duration};
use tempfile::{NamedTempFile, PersistError};

pub fn persist(mut file: NamedTempFile, path: &Path) -> Result<File, PersistError> {
    let mut retries = Retries::new(RetryPolicy::fixed_delay(4, Duration::from_millis(100)));
    loop {
        let error = match file.persist(path) {
            Ok(saved) => {
                retries.succeeded();
                return Ok(saved);
            }
            Err(error) => error,
        };
        let Ok(wait) = retries.failed_with(&error) else { return Err(error) };
        file = error.file;
        wait.block();
    }
}
