//! A file as a destination.

use crate::{BoxError, Destination, Error, ErrorKind, InvocationRecord};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// A [`Destination`] that appends each record to a file as one line of JSON, and syncs it to disk.
///
/// Several processes may share the file, and it may be rotated at any time.
///
/// ```no_run
/// # use retry_host::{BoxError, InvocationContext, Invoker, JsonLines};
/// # async fn resize(width: u32, _: InvocationContext) -> Result<(), BoxError> { Ok(()) }
/// # async fn run() -> Result<(), BoxError> {
/// let failures = JsonLines::open("failures.jsonl").await?;
/// let builder = Invoker::builder("resize", resize).on_failure(failures);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct JsonLines {
    path: PathBuf,
}

impl JsonLines {
    /// Creates the file if it is missing. What it holds stays.
    ///
    /// ```no_run
    /// # async fn run() -> Result<(), retry_host::Error> {
    /// let failures = retry_host::JsonLines::open("failures.jsonl").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The file cannot be written.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = Self { path: path.as_ref().to_owned() };
        file.append(Vec::new()).await?;
        Ok(file)
    }

    async fn append(&self, line: Vec<u8>) -> Result<(), Error> {
        let path = self.path.clone();
        let written = tokio::task::spawn_blocking(move || append(&path, &line)).await;
        written.unwrap_or_else(|error| Err(error.into())).map_err(|error| {
            let path = self.path.display();
            Error::new(
                ErrorKind::Storage,
                format_args!(
                    "cannot write {path}: {error}; check that its folder exists and is writable"
                ),
            )
        })
    }
}

fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    let mut file = File::options().create(true).read(true).append(true).open(path)?;
    file.lock()?;
    if file.metadata()?.len() == 0 {
        // The file may be new, and then its name lasts through a power cut only once its folder is synced.
        #[cfg(unix)]
        if let Some(folder) = path.canonicalize().unwrap_or_else(|_| path.to_owned()).parent() {
            File::open(Path::new(".").join(folder))?.sync_all()?;
        }
    } else {
        // A crash may have left half a line, which must not swallow this record.
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
    }
    file.write_all(line)?;
    file.unlock()?;
    file.sync_data()
}

impl Destination for JsonLines {
    async fn send(&self, record: InvocationRecord) -> Result<(), BoxError> {
        let mut line = serde_json::to_vec(&record)?;
        // A raw payload may be laid out over lines. In JSON such a break is only ever white space.
        line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        line.push(b'\n');
        Ok(self.append(line).await?)
    }
}
