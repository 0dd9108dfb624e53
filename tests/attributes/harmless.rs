//! Programs that resemble a refused one, and the remedies that the errors name.

use crate::flaky::Flaky;
use async_trait::async_trait;
use retry_runtime::{RetryBudget, exponential_backoff_retry, fixed_delay_retry};
use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::{Arc, LazyLock, mpsc};

type Outcome<T = u32> = Result<T, u32>;

fn read(work: &Flaky, mut source: impl Read) -> Outcome<usize> {
    let count = source.read_to_end(&mut Vec::new()).unwrap();
    work.run().map(|_| count)
}

#[test]
fn an_upload_sends_all_of_what_it_can_read_again() {
    #[fixed_delay_retry(1, "0")]
    fn rewound(work: &Flaky, source: &mut (impl Read + Seek)) -> Outcome<usize> {
        source.rewind().unwrap();
        read(work, source)
    }
    #[fixed_delay_retry(1, "0")]
    fn slice(work: &Flaky, mut source: &[u8]) -> Outcome<usize> {
        read(work, &mut source)
    }
    #[fixed_delay_retry(1, "0")]
    fn opened<R: Read>(work: &Flaky, open: &mut impl FnMut() -> R) -> Outcome<usize> {
        read(work, open())
    }
    #[fixed_delay_retry(1, "0")]
    fn cloned(work: &Flaky, source: impl Read + Clone) -> Outcome<usize> {
        read(work, source)
    }
    #[fixed_delay_retry(1, "0")]
    fn file(work: &Flaky, mut source: &File) -> Outcome<usize> {
        source.rewind().unwrap();
        read(work, &mut source)
    }
    #[fixed_delay_retry(1, "0")]
    fn measured(work: &Flaky, source: &File) -> Outcome<usize> {
        work.run().map(|_| source.metadata().unwrap().len().try_into().unwrap())
    }
    let (bytes, stored) = (&[7; 1000][..], tempfile::tempfile().unwrap());
    io::Write::write_all(&mut &stored, bytes).unwrap();
    let sent = [
        rewound(&Flaky::new(1), &mut io::Cursor::new(bytes)),
        slice(&Flaky::new(1), bytes),
        opened(&Flaky::new(1), &mut || bytes),
        cloned(&Flaky::new(1), bytes),
        file(&Flaky::new(1), &stored),
        measured(&Flaky::new(1), &stored),
    ];
    assert_eq!(sent, [Ok(1000); 6]);
}

#[tokio::test]
async fn a_buffer_is_no_reader_or_writer_under_any_name() {
    type Buffer = Vec<u8>;
    #[fixed_delay_retry(1, "0")]
    async fn call(
        work: &Flaky,
        out: &mut Buffer,
        slice: &mut [u8],
        array: &mut [u8; 1],
        items: &mut Vec<impl Default>,
    ) -> Outcome {
        out.clear();
        io::Write::write_all(out, b"once").unwrap();
        slice.fill(1);
        array.fill(2);
        items.push(Default::default());
        work.run()
    }
    let (mut out, mut slice, mut array) = (Vec::new(), [0], [0]);
    assert_eq!(call(&Flaky::new(1), &mut out, &mut slice, &mut array, &mut vec![()]).await, Ok(2));
    assert_eq!((&out[..], slice, array), (&b"once"[..], [1], [2]));
}

#[test]
fn a_borrowing_iterator_by_value_is_restored_and_an_optional_borrow_is_lent_again() {
    #[fixed_delay_retry(1, "0", keep(total))]
    fn call(work: &Flaky, letters: std::str::Chars<'_>, mut total: Option<&mut usize>) -> Outcome {
        if let Some(total) = total.as_deref_mut() {
            *total += letters.count();
        }
        work.run()
    }
    let mut total = 0;
    assert_eq!((call(&Flaky::new(1), "abc".chars(), Some(&mut total)), total), (Ok(2), 6));
}

#[test]
fn keep_lets_an_iterator_go_on() {
    #[fixed_delay_retry(5, "0", keep(hosts))]
    fn first_even(hosts: &mut impl Iterator<Item = u32>) -> Outcome {
        hosts.next().filter(|host| host % 2 == 0).ok_or(0)
    }
    assert_eq!(first_even(&mut [1, 3, 4, 6].into_iter()), Ok(4));
}

#[test]
fn types_that_only_have_the_name_of_a_file_or_a_writer() {
    struct File(&'static str);
    struct Cursor(u32);
    struct Transaction(u32);
    impl File {
        fn bytes(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }
    #[fixed_delay_retry(1, "0")]
    fn call(file: &File, at: &mut Cursor, paid: &Transaction, log: &mut impl Write) -> Outcome {
        at.0 += paid.0;
        write!(log, "{} ", file.bytes().len()).unwrap();
        Err(at.0)
    }
    let mut log = String::new();
    assert_eq!(call(&File("abc"), &mut Cursor(0), &Transaction(5), &mut log), Err(10));
    assert_eq!(log, "3 3 ");
}

macro_rules! export {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        fn $name(work: &Flaky, mut cursor: u32, out: &mut Vec<u32>) -> Outcome<()> {
            while cursor < 4 {
                if cursor == 2 {
                    work.run()?;
                }
                out.push(cursor);
                cursor += 1;
            }
            Ok(())
        }
    };
}

#[test]
fn keep_goes_on_and_restore_starts_again() {
    export!(
        #[fixed_delay_retry(1, "0", keep(cursor))]
        kept
    );
    export!(
        #[fixed_delay_retry(1, "0", restore(cursor))]
        restored
    );
    let (mut first, mut second) = (Vec::new(), Vec::new());
    kept(&Flaky::new(1), 0, &mut first).unwrap();
    restored(&Flaky::new(1), 0, &mut second).unwrap();
    assert_eq!((first, second), (vec![0, 1, 2, 3], vec![0, 1, 0, 1, 2, 3]));
}

struct Client {
    work: Flaky,
    headers: Vec<u32>,
    sent: u32,
    budget: RetryBudget,
}

fn client() -> Client {
    Client { work: Flaky::new(1), headers: vec![1, 2], sent: 0, budget: RetryBudget::new(9, 0.0) }
}

macro_rules! getter {
    ($name:ident) => {
        fn $name(&self) -> u32 {
            self.$name
        }
    };
}

#[fixed_delay_retry(1, "0", restore(page), budget = &self.budget)]
impl Client {
    #[no_retry]
    getter!(sent);

    fn budget(&self) -> &RetryBudget {
        &self.budget
    }

    async fn send(&mut self, mut request: Vec<u32>) -> Outcome<Vec<u32>> {
        for header in &self.headers {
            request.push(*header);
        }
        self.sent += 1;
        self.work.run().map(|_| request)
    }

    async fn list(&self, mut next: usize) -> Outcome<Vec<u32>> {
        let mut all = Vec::new();
        while let Some(header) = self.headers.get(next) {
            all.push(*header);
            next += 1;
        }
        self.work.run().map(|_| all)
    }

    async fn count(&mut self, mut page: u32) -> Outcome {
        while page < 3 {
            self.sent += 1;
            page += 1;
        }
        self.work.run().map(|_| self.sent)
    }

    #[no_retry]
    fn once(&self) -> impl Future<Output = Outcome> {
        std::future::ready(self.work.run())
    }

    fn is_idle(&self) -> impl Future<Output = bool> {
        std::future::ready(self.sent == 0)
    }
}

#[tokio::test]
async fn the_methods_of_an_ordinary_client() {
    let mut sender = client();
    assert_eq!(sender.send(vec![0]).await, Ok(vec![0, 1, 2]));
    assert_eq!((sender.sent(), sender.budget.available()), (2, 8));
    assert_eq!(client().list(0).await, Ok(vec![1, 2]));
    assert_eq!(client().count(0).await, Ok(6));
    assert_eq!((client().once().await, client().is_idle().await), (Err(1), true));
}

#[tokio::test]
async fn a_kept_value_may_be_read_in_a_move_block() {
    #[fixed_delay_retry(2, "0", keep(at))]
    async fn call(mut at: u32) -> Outcome {
        at += 1;
        Err(tokio::spawn(async move { at.pow(2) }).await.unwrap())
    }
    assert_eq!(call(0).await, Err(9));
}

#[test]
fn a_sender_may_be_dropped_last_and_an_arc_unwrapped_or_cloned() {
    #[fixed_delay_retry(1, "0")]
    fn call(work: &Flaky, sender: mpsc::Sender<u32>, shared: Arc<u32>, name: String) -> Outcome {
        drop(name);
        let run = work.run()?;
        sender.send(Arc::unwrap_or_clone(shared)).unwrap();
        drop(sender);
        Ok(run)
    }
    let (sender, receiver) = mpsc::channel();
    assert_eq!(call(&Flaky::new(1), sender, Arc::new(7), String::new()), Ok(2));
    assert_eq!(receiver.iter().collect::<Vec<_>>(), [7]);
}

#[tokio::test]
async fn a_budget_may_come_from_a_static_in_any_way() {
    struct Limits {
        budget: RetryBudget,
    }
    static LIMITS: Limits = Limits { budget: RetryBudget::new(9, 0.0) };
    static LAZY: LazyLock<&RetryBudget> = LazyLock::new(|| &LIMITS.budget);
    #[rustversion::since(1.89)]
    const POINTER: &RetryBudget = &LIMITS.budget;
    // Rust 1.88 lets no `const` point at a value that changes.
    #[rustversion::before(1.89)]
    static POINTER: &RetryBudget = &LIMITS.budget;
    fn lend() -> &'static RetryBudget {
        POINTER
    }
    macro_rules! fail {
        ($($budget:expr),*) => {$({
            #[fixed_delay_retry(1, "0", budget = $budget)]
            fn call() -> Outcome {
                Err(0)
            }
            call().unwrap_err();
        })*};
    }
    #[async_trait]
    trait Boxed {
        async fn call(&self) -> Outcome;
    }
    #[async_trait]
    impl Boxed for Client {
        #[fixed_delay_retry(1, "0", budget = self.budget())]
        async fn call(&self) -> Outcome {
            self.work.run()
        }
    }
    fail!(&LIMITS.budget, *LAZY, POINTER, lend());
    assert_eq!((LIMITS.budget.available(), client().call().await), (5, Ok(2)));
}

#[test]
fn a_zero_minimum_is_fine_where_no_wait_comes_from_it() {
    #[exponential_backoff_retry(1, "0", "0")]
    fn at_once(work: &Flaky) -> Outcome {
        work.run()
    }
    #[exponential_backoff_retry(1, "0", "1s", next_delay = |_| std::time::Duration::ZERO)]
    fn chosen(work: &Flaky) -> Outcome {
        work.run()
    }
    assert_eq!((at_once(&Flaky::new(1)), chosen(&Flaky::new(1))), (Ok(2), Ok(2)));
}

#[tokio::test]
async fn a_closure_ahead_of_a_returned_block_may_return() {
    #[fixed_delay_retry(1, "0")]
    fn call(work: &Flaky) -> impl Future<Output = Outcome> {
        let half = |number: u32| {
            if number % 2 == 1 {
                return 0;
            }
            number / 2
        };
        async move { work.run().map(half) }
    }
    assert_eq!(call(&Flaky::new(1)).await, Ok(1));
}

#[test]
fn a_value_may_be_a_path_that_ends_like_an_argument() {
    mod limits {
        pub const fn retries() -> u8 {
            2
        }
    }
    #[fixed_delay_retry(limits::retries(), "0")]
    fn call(retries: &Flaky) -> Outcome {
        retries.run()
    }
    assert_eq!(call(&Flaky::always()), Err(3));
}
