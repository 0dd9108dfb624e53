//! An attempt is dropped at a wait, and the next one meets what it has left. No lost reply shows these.

use retry_runtime::fixed_delay_retry;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::{io, mem};
use testkit::found_and_mended;
use testkit::time::secs;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;

async fn request() {
    sleep(secs(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_a_cut_leaves_behind() {
    struct Held<'a>(&'a Cell<bool>);

    impl Drop for Held<'_> {
        fn drop(&mut self) {
            self.0.set(false);
        }
    }
    fn take(lock: &Cell<bool>) -> io::Result<()> {
        if lock.replace(true) { Err(io::Error::other("it is locked")) } else { Ok(()) }
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn migrate(lock: &Cell<bool>) -> io::Result<()> {
        take(lock)?;
        request().await;
        lock.set(false);
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn mended(lock: &Cell<bool>) -> io::Result<()> {
        take(lock)?;
        let _held = Held(lock);
        request().await;
        Ok(())
    }
    found_and_mended!("was cut", migrate, mended, |migrate| {
        let lock = Cell::new(false);
        migrate(&lock).await.unwrap();
        assert!(!lock.get());
    });
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_is_taken_before_it_is_sent() {
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn flush(batch: &mut Vec<u32>, stored: &mut BTreeSet<u32>) -> io::Result<()> {
        let items = mem::take(batch);
        request().await;
        stored.extend(items);
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn mended(batch: &mut Vec<u32>, stored: &mut BTreeSet<u32>) -> io::Result<()> {
        request().await;
        stored.extend(mem::take(batch));
        Ok(())
    }
    found_and_mended!("was cut", flush, mended, |flush| {
        let mut stored = BTreeSet::new();
        flush(&mut vec![1, 2], &mut stored).await.unwrap();
        assert_eq!(stored, [1, 2].into());
    });
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_marked_as_done_ahead_of_the_work() {
    #[derive(Default)]
    struct Job {
        next: u32,
        copied: BTreeSet<u32>,
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn copy_all(job: &mut Job) -> io::Result<()> {
        while job.next < 3 {
            job.next += 1;
            request().await;
            job.copied.insert(job.next);
        }
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn mended(job: &mut Job) -> io::Result<()> {
        while job.next < 3 {
            request().await;
            job.copied.insert(job.next + 1);
            job.next += 1;
        }
        Ok(())
    }
    found_and_mended!("was cut", copy_all, mended, |copy_all| {
        let mut job = Job::default();
        copy_all(&mut job).await.unwrap();
        assert_eq!(job.copied, [1, 2, 3].into());
    });
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_left_on_a_shared_connection() {
    /// The server answers each number with its square, in order.
    #[derive(Default)]
    struct Connection {
        answers: Vec<u32>,
    }
    impl Connection {
        async fn ask(&mut self, number: u32) -> u32 {
            self.answers.push(number * number);
            request().await;
            self.answers.remove(0)
        }
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn square(pooled: &mut Option<Connection>, number: u32) -> io::Result<u32> {
        Ok(pooled.get_or_insert_default().ask(number).await)
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn mended(pooled: &mut Option<Connection>, number: u32) -> io::Result<u32> {
        let mut connection = pooled.take().unwrap_or_default();
        let answer = connection.ask(number).await;
        *pooled = Some(connection);
        Ok(answer)
    }
    found_and_mended!("was cut", square, mended, |square| {
        let mut pooled = None;
        assert_eq!(square(&mut pooled, 2).await.unwrap(), 4);
        assert_eq!(square(&mut pooled, 3).await.unwrap(), 9);
    });
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlives_its_attempt() {
    /// Fails if another backup runs.
    async fn copy(lock: Arc<Mutex<()>>) -> io::Result<()> {
        let _held = lock.try_lock().map_err(io::Error::other)?;
        request().await;
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn back_up(lock: &Arc<Mutex<()>>) -> io::Result<()> {
        tokio::spawn(copy(Arc::clone(lock))).await?
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m")]
    async fn mended(lock: &Arc<Mutex<()>>) -> io::Result<()> {
        JoinSet::from_iter([copy(Arc::clone(lock))]).join_next().await.unwrap()?
    }
    found_and_mended!("while other tasks went on", back_up, mended, |back_up| {
        back_up(&Arc::default()).await.unwrap();
    });
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_the_loser_of_a_hedge_never_gives_back() {
    type Pool = RefCell<Vec<u32>>;

    struct Lent<'a>(&'a Pool, u32);

    impl Drop for Lent<'_> {
        fn drop(&mut self) {
            self.0.borrow_mut().push(self.1);
        }
    }
    #[fixed_delay_retry(3, "1s", hedge = "5s")]
    async fn read(pool: &Pool) -> Result<(), &'static str> {
        let connection = pool.borrow_mut().pop().ok_or("the pool is empty")?;
        request().await;
        pool.borrow_mut().push(connection);
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", hedge = "5s")]
    async fn mended(pool: &Pool) -> Result<(), &'static str> {
        let _connection = Lent(pool, pool.borrow_mut().pop().ok_or("the pool is empty")?);
        request().await;
        Ok(())
    }
    found_and_mended!("was cut", read, mended, |read| {
        let pool = Pool::new(vec![1, 2]);
        read(&pool).await.unwrap();
        assert_eq!(pool.borrow().len(), 2);
    });
}
