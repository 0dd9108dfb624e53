//! What `every_fault` says.

use retry_runtime::testing::{self, Fault, every_fault, every_fault_blocking};
use retry_runtime::{Retries, RetryBudget, RetryPolicy, fixed_delay_retry, retrying};
use std::process::Command;
use std::{env, io};
use testkit::findings::finding;
use testkit::time::secs;

#[derive(Default)]
struct Bank {
    charges: Vec<u32>,
}

const LINE_OF_CHARGE: u32 = line!() + 4;

impl Bank {
    #[fixed_delay_retry(3, "1s")]
    fn charge(&mut self, cents: u32) -> io::Result<()> {
        if cents > 0 {
            self.charges.push(cents);
        }
        Ok(())
    }
}

fn charge_twice() {
    println!("a run begins");
    let mut bank = Bank::default();
    bank.charge(0).unwrap();
    bank.charge(100).unwrap();
    assert_eq!(bank.charges, [100]);
}

#[tokio::test]
async fn a_finding_names_the_function_the_call_the_fault_and_what_to_do() {
    let message = finding(async { every_fault_blocking(charge_twice) }).await;
    let (start, rest) = message.split_once("A reply can be lost").unwrap();
    let expected = format!(
        "`Bank::charge` ({}:{LINE_OF_CHARGE}) is not safe to repeat.

In call 2 of `Bank::charge` the reply was lost: attempt 1 succeeded, and its result was thrown away. The body ran again, and the test then failed:

    assertion `left == right` failed
      left: [100, 100]
     right: [100]

",
        file!()
    );
    assert_eq!(start, expected);
    assert!(rest.contains("ctx.idempotency_key()") && rest.contains("ctx.no_more_retries()"));
    assert!(rest.contains(r#"let _safe = testing::leave_alone("Bank::charge");"#));
    assert!(rest.contains("RETRY_FAULT=repeat::messages::Bank::charge.2.1.lost cargo test"));
}

#[test]
fn the_command_in_the_message_runs_that_fault_alone() {
    const NAME: &str = "messages::the_command_in_the_message_runs_that_fault_alone";
    if env::var_os("RETRY_FAULT").is_some() {
        every_fault_blocking(|| _ = retrying!(backoff = [], { io::Result::Ok(()) }));
        return every_fault_blocking(charge_twice);
    }
    let run = |fault: &str| {
        let mut command = Command::new(env::current_exe().unwrap());
        let output = command
            .args([NAME, "--nocapture", "--test-threads=2"])
            .env("RETRY_FAULT", fault)
            .output()
            .unwrap();
        let runs = String::from_utf8_lossy(&output.stdout).matches("a run begins").count();
        (output.status.success(), runs, String::from_utf8(output.stderr).unwrap())
    };
    let (has_passed, runs, said) = run("");
    assert_eq!((has_passed, runs), (false, 3));
    assert!(said.contains(&format!("{NAME} got no faults")), "{said}");
    let (fault, command) = said.split_once("RETRY_FAULT=").unwrap().1.split_once(' ').unwrap();
    assert!(command.starts_with(&format!("cargo test {NAME}\n")), "{command}");

    let (has_passed, runs, said) = run(fault);
    assert!(!has_passed && runs == 1 && said.contains("In call 2 of"), "{said}");
    let (has_passed, runs, said) = run(&fault.replace(".2.", ".1."));
    assert!(has_passed && runs == 1 && said.contains("Unset RETRY_FAULT"), "{said}");
    let (has_passed, runs, said) = run("of another test");
    assert!(!has_passed && runs == 3 && said.contains("has no fault"), "{said}");
}

const LINE_OF_REFUND: u32 = line!() + 4;

#[fixed_delay_retry(3, "1s")]
impl Bank {
    async fn refund(&mut self) -> Result<u32, ()> {
        self.charges.pop().ok_or(())
    }
}

#[tokio::test]
async fn a_method_of_a_block_has_its_own_line() {
    let message =
        finding(every_fault(async || _ = Bank { charges: vec![1] }.refund().await.unwrap())).await;
    assert!(
        message.starts_with(&format!("`Bank::refund` ({}:{LINE_OF_REFUND})", file!())),
        "{message}"
    );
}

#[tokio::test]
async fn a_name_stays_text_in_the_command_and_in_the_code() {
    struct Table<T>(Vec<T>);

    impl<T: Default> Table<T> {
        #[fixed_delay_retry(3, "1s", name = "a \"row\"; $(x)")]
        fn add(&mut self) -> io::Result<()> {
            self.0.push(T::default());
            Ok(())
        }
    }
    let message = finding(every_fault(async || {
        let mut table = Table::<(u8, &str)>(Vec::new());
        table.add().unwrap();
        assert_eq!(table.0.len(), 1);
    }))
    .await;
    assert!(message.contains(r#"leave_alone("a \"row\"; $(x)")"#), "{message}");
    assert!(message.contains("=repeat::messages::Table__u8___str__::add.1.1.lost "), "{message}");
}

#[tokio::test]
async fn a_cut_names_its_wait_and_the_error_that_followed() {
    #[fixed_delay_retry(1, "1s", timeout = "1m")]
    async fn lock(is_locked: &mut bool) -> io::Result<()> {
        tokio::task::yield_now().await;
        if std::mem::replace(is_locked, true) {
            return Err(io::Error::other("it is locked, token=abc"));
        }
        tokio::task::yield_now().await;
        *is_locked = false;
        Ok(())
    }
    let message = finding(every_fault(async || assert!(lock(&mut false).await.is_ok()))).await;
    for part in [
        "In call 1 of `lock` attempt 1 was cut: it was dropped in its wait number 2 at an `.await`. The body ran again",
        "one of `lock` (retries_exhausted): it is locked, token=***\n",
        "a fault uses one retry",
        "Clean up in a `Drop`",
        "lock.1.1.cut2 ",
    ] {
        assert!(message.contains(part), "{message}");
    }
}

#[tokio::test]
async fn a_test_that_fails_by_itself_is_not_blamed_on_a_fault() {
    let message = finding(every_fault(async || panic!("wrong"))).await;
    assert_eq!(
        message,
        "the test fails without any fault, with the waits between attempts skipped:\n\n    wrong\n\n"
    );

    let mut is_used = false;
    let message = finding(every_fault(async || {
        assert!(!std::mem::replace(&mut is_used, true));
        Bank::default().charge(1).unwrap();
    }));
    assert!(message.await.contains("each run must start afresh"));
}

#[tokio::test]
async fn a_body_that_did_not_run_again_is_not_blamed() {
    #[fixed_delay_retry(3, "1s", on_retry = |event| println!("{}", event.error().unwrap()))]
    fn logs() -> io::Result<()> {
        Ok(())
    }
    let message = finding(async { every_fault_blocking(|| logs().unwrap()) }).await;
    assert!(
        message.contains("was not retried after a fault")
            && message.contains("an event without one"),
        "{message}"
    );

    let message = finding(every_fault(async || {
        let mut retries = Retries::new(RetryPolicy::fixed_delay(3, secs(1)));
        retries.attempt(async { io::Result::Ok(()) }).await.unwrap();
    }))
    .await;
    assert!(message.starts_with(&format!("The `Retries` of {}:", file!())), "{message}");
    assert!(
        message.contains("before the body could run again") && message.contains("with_name"),
        "{message}"
    );
}

#[tokio::test]
async fn a_guard_that_outlasts_the_runs_is_named() {
    let budget = RetryBudget::new(1, 0.0);
    let message = finding(every_fault(async || {
        let _faults = testing::inject("it", |attempt| (attempt == 0).then(|| Fault::error(7)));
        retrying!(RetryPolicy::fixed_delay(3, secs(1)), name = "it", budget = &budget, {
            Ok::<(), i32>(())
        })
        .unwrap();
    }));
    assert!(message.await.contains("remembers the failures of the earlier runs"));
}

#[tokio::test]
async fn a_test_without_a_retried_call_fails() {
    assert!(finding(every_fault(async || {})).await.starts_with("the test made no retried call"));
    assert!(
        finding(async { every_fault_blocking(|| {}) })
            .await
            .starts_with("the test made no retried call")
    );
}

#[tokio::test]
async fn unlimited_retries_that_can_never_succeed_are_a_finding() {
    #[fixed_delay_retry(-1, "1s", catch_panics)]
    fn create(exists: &mut bool) -> Result<(), &'static str> {
        if std::mem::replace(exists, true) { Err("it exists") } else { Ok(()) }
    }
    let message = finding(async { every_fault_blocking(|| create(&mut false).unwrap()) }).await;
    assert!(
        message.contains("was lost") && message.contains("has made 10010 attempts"),
        "{message}"
    );
}

#[tokio::test(start_paused = true)]
#[ignore = "it waits ten seconds of real time"]
async fn a_run_that_waits_for_ever_is_a_finding() {
    #[fixed_delay_retry(3, "1s")]
    async fn receive(queue: &mut tokio::sync::mpsc::Receiver<u32>) -> Result<u32, ()> {
        queue.recv().await.ok_or(())
    }
    let message = finding(every_fault(async || {
        let (sender, mut queue) = tokio::sync::mpsc::channel(1);
        sender.send(7).await.unwrap();
        assert_eq!(receive(&mut queue).await, Ok(7));
    }))
    .await;
    assert!(
        message.starts_with("`receive`") && message.contains("it has not ended after"),
        "{message}"
    );
}
