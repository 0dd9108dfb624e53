//! The work is done, the reply is lost, and the body does the work again.

use retry_runtime::fixed_delay_retry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::mpsc::{self, Sender};
use testkit::found_and_mended;

type Outcome<T = ()> = Result<T, &'static str>;

#[tokio::test]
async fn a_key_that_is_made_inside_the_body() {
    type Bank = BTreeMap<String, u32>;

    #[fixed_delay_retry(3, "1s")]
    fn charge(bank: &mut Bank, cents: u32) -> Outcome {
        bank.insert(fastrand::u128(..).to_string(), cents);
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", context = ctx)]
    fn mended(bank: &mut Bank, cents: u32) -> Outcome {
        bank.insert(ctx.idempotency_key().to_owned(), cents);
        Ok(())
    }
    found_and_mended!("was lost", charge, mended, |charge| {
        let mut bank = Bank::new();
        charge(&mut bank, 100).unwrap();
        charge(&mut bank, 100).unwrap();
        assert_eq!(bank.values().sum::<u32>(), 200);
    });
}

#[tokio::test]
async fn a_counter() {
    #[derive(Default)]
    struct Poll {
        votes: usize,
        voters: BTreeSet<u32>,
    }
    #[fixed_delay_retry(3, "1s")]
    fn vote(poll: &mut Poll, voter: u32) -> Outcome {
        poll.voters.insert(voter);
        poll.votes += 1;
        Ok(())
    }
    #[fixed_delay_retry(3, "1s")]
    fn mended(poll: &mut Poll, voter: u32) -> Outcome {
        poll.voters.insert(voter);
        poll.votes = poll.voters.len();
        Ok(())
    }
    found_and_mended!("was lost", vote, mended, |vote| {
        let mut poll = Poll::default();
        (1..=3).try_for_each(|voter| vote(&mut poll, voter)).unwrap();
        assert_eq!(poll.votes, 3);
    });
}

#[tokio::test]
async fn a_delete_that_then_reports_not_found() {
    #[fixed_delay_retry(3, "1s")]
    fn delete(users: &mut BTreeSet<u32>, id: u32) -> Outcome {
        users.remove(&id).then_some(()).ok_or("not found")
    }
    #[fixed_delay_retry(3, "1s")]
    fn mended(users: &mut BTreeSet<u32>, id: u32) -> Outcome {
        users.remove(&id);
        Ok(())
    }
    found_and_mended!("not found", delete, mended, |delete| {
        let mut users = BTreeSet::from([7, 8]);
        assert!(delete(&mut users, 7).is_ok());
        assert_eq!(users, [8].into());
    });
}

#[tokio::test]
async fn output_that_has_already_left() {
    const WORDS: [&str; 3] = ["one ", "two ", "three"];

    #[fixed_delay_retry(3, "1s")]
    fn answer(out: &Sender<&'static str>) -> Outcome {
        WORDS.into_iter().try_for_each(|word| out.send(word)).map_err(|_| "nobody listens")
    }
    #[fixed_delay_retry(3, "1s", context = ctx)]
    fn mended(out: &Sender<&'static str>) -> Outcome {
        ctx.no_more_retries();
        WORDS.into_iter().try_for_each(|word| out.send(word)).map_err(|_| "nobody listens")
    }
    found_and_mended!("one two threeone two three", answer, mended, |answer| {
        let (out, heard) = mpsc::channel();
        answer(&out).unwrap();
        assert_eq!(heard.try_iter().collect::<String>(), "one two three");
    });
}

#[tokio::test]
async fn two_steps_of_which_the_first_is_repeated() {
    struct Shop {
        stock: u32,
        labels: BTreeSet<u32>,
    }
    #[fixed_delay_retry(3, "1s")]
    fn ship(shop: &mut Shop, order: u32) -> Outcome {
        shop.stock -= 1;
        shop.labels.insert(order);
        Ok(())
    }
    #[fixed_delay_retry(3, "1s")]
    fn print_label(shop: &mut Shop, order: u32) -> Outcome {
        shop.labels.insert(order);
        Ok(())
    }
    fn mended(shop: &mut Shop, order: u32) -> Outcome {
        shop.stock -= 1;
        print_label(shop, order)
    }
    found_and_mended!("was lost", ship, mended, |ship| {
        let mut shop = Shop { stock: 5, labels: BTreeSet::new() };
        ship(&mut shop, 1).unwrap();
        assert_eq!((shop.stock, shop.labels.len()), (4, 1));
    });
}

#[tokio::test]
async fn a_buffer_that_is_not_reset() {
    #[fixed_delay_retry(3, "1s")]
    fn list(pages: &[[u32; 2]], rows: &mut Vec<u32>) -> Outcome {
        rows.extend(pages.iter().flatten());
        Ok(())
    }
    #[fixed_delay_retry(3, "1s", on_retry = |_| rows.clear())]
    fn mended(pages: &[[u32; 2]], rows: &mut Vec<u32>) -> Outcome {
        rows.extend(pages.iter().flatten());
        Ok(())
    }
    found_and_mended!("was lost", list, mended, |list| {
        let mut rows = Vec::new();
        list(&[[1, 2], [3, 4]], &mut rows).unwrap();
        assert_eq!(rows, [1, 2, 3, 4]);
    });
}

#[tokio::test]
async fn a_conditional_write_that_conflicts_with_itself() {
    #[derive(Debug, PartialEq)]
    struct Row {
        version: u32,
        text: &'static str,
    }
    #[fixed_delay_retry(3, "1s")]
    fn update(row: &mut Row, version: u32, text: &'static str) -> Outcome {
        if row.version != version {
            return Err("conflict");
        }
        *row = Row { version: version + 1, text };
        Ok(())
    }
    #[fixed_delay_retry(3, "1s")]
    fn mended(row: &mut Row, version: u32, text: &'static str) -> Outcome {
        let new = Row { version: version + 1, text };
        if row.version != version && *row != new {
            return Err("conflict");
        }
        *row = new;
        Ok(())
    }
    found_and_mended!("conflict", update, mended, |update| {
        let mut row = Row { version: 1, text: "old" };
        update(&mut row, 1, "new").unwrap();
        assert_eq!(row, Row { version: 2, text: "new" });
    });
}

#[tokio::test]
async fn a_read_that_takes_what_it_reads() {
    #[fixed_delay_retry(3, "1s")]
    fn receive(queue: &mut VecDeque<u32>) -> Outcome<Option<u32>> {
        Ok(queue.pop_front())
    }
    #[fixed_delay_retry(3, "1s")]
    fn peek(queue: &VecDeque<u32>) -> Outcome<Option<u32>> {
        Ok(queue.front().copied())
    }
    #[fixed_delay_retry(3, "1s")]
    fn acknowledge(queue: &mut VecDeque<u32>, job: Option<u32>) -> Outcome<Option<u32>> {
        queue.retain(|other| Some(*other) != job);
        Ok(job)
    }
    fn mended(queue: &mut VecDeque<u32>) -> Outcome<Option<u32>> {
        acknowledge(queue, peek(queue)?)
    }
    found_and_mended!("was lost", receive, mended, |receive| {
        let mut queue = VecDeque::from([1, 2, 3]);
        let jobs: Vec<_> = std::iter::from_fn(|| receive(&mut queue).unwrap()).collect();
        assert_eq!(jobs, [1, 2, 3]);
    });
}
