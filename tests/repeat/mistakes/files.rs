//! Mistakes with real files.

use retry_runtime::fixed_delay_retry;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use tempfile::{NamedTempFile, tempdir};
use testkit::found_and_mended;

#[tokio::test]
async fn an_append() {
    #[fixed_delay_retry(3, "1s")]
    fn log(path: &Path, line: &str) -> io::Result<()> {
        File::options().append(true).open(path)?.write_all(line.as_bytes())
    }
    #[fixed_delay_retry(3, "1s")]
    fn write_at(path: &Path, offset: u64, line: &str) -> io::Result<()> {
        let mut file = File::options().write(true).open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(line.as_bytes())
    }
    fn mended(path: &Path, line: &str) -> io::Result<()> {
        write_at(path, fs::metadata(path)?.len(), line)
    }
    found_and_mended!("was lost", log, mended, |log| {
        let file = NamedTempFile::new().unwrap();
        log(file.path(), "paid\n").unwrap();
        log(file.path(), "sent\n").unwrap();
        assert_eq!(fs::read_to_string(file.path()).unwrap(), "paid\nsent\n");
    });
}

#[tokio::test]
async fn a_create_that_fails_the_second_time() {
    #[fixed_delay_retry(3, "1s")]
    fn set_up(folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)?;
        fs::write(folder.join("settings"), "on")
    }
    #[fixed_delay_retry(3, "1s")]
    fn mended(folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("settings"), "on")
    }
    found_and_mended!("AlreadyExists", set_up, mended, |set_up| {
        let root = tempdir().unwrap();
        set_up(&root.path().join("app")).unwrap();
        assert!(root.path().join("app/settings").exists());
    });
}

#[tokio::test]
async fn a_backup_that_the_repeat_overwrites() {
    #[fixed_delay_retry(3, "1s")]
    fn replace(folder: &Path, text: &str) -> io::Result<()> {
        fs::copy(folder.join("current"), folder.join("backup"))?;
        fs::write(folder.join("current"), text)
    }
    #[fixed_delay_retry(3, "1s")]
    fn mended(folder: &Path, text: &str) -> io::Result<()> {
        if fs::read_to_string(folder.join("current"))? != text {
            fs::copy(folder.join("current"), folder.join("backup"))?;
        }
        fs::write(folder.join("current"), text)
    }
    found_and_mended!("was lost", replace, mended, |replace| {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("current"), "old").unwrap();
        replace(folder.path(), "new").unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("backup")).unwrap(), "old");
    });
}

#[tokio::test]
async fn a_temporary_file_that_a_cut_leaves_behind() {
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn save(folder: &Path, text: &str) -> io::Result<()> {
        let temporary = folder.join(format!("{}.part", fastrand::u64(..)));
        File::create(&temporary)?;
        write_slowly(&temporary, text).await?;
        fs::rename(temporary, folder.join("report"))
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn mended(folder: &Path, text: &str) -> io::Result<()> {
        let temporary = NamedTempFile::new_in(folder)?;
        write_slowly(temporary.path(), text).await?;
        Ok(temporary.persist(folder.join("report")).map(drop)?)
    }
    async fn write_slowly(path: &Path, text: &str) -> io::Result<()> {
        tokio::task::yield_now().await;
        fs::write(path, text)
    }
    found_and_mended!("was cut", save, mended, |save| {
        let folder = tempdir().unwrap();
        save(folder.path(), "all is well").await.unwrap();
        let names: Vec<_> =
            fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(names, ["report"]);
    });
}
