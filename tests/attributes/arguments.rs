use crate::flaky::{Cloned, Flaky, Unique};
use retry_runtime::{RetryPolicy, fixed_delay_retry, retry};
use std::cell::Cell;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Debug, PartialEq)]
struct Order {
    item: String,
    count: u32,
}

fn order() -> Order {
    Order { item: "tea".into(), count: 1 }
}

#[tokio::test]
async fn consumed_and_changed_values_are_restored() {
    #[fixed_delay_retry(2, "0")]
    async fn call(
        work: &Flaky,
        taken: String,
        mut changed: Vec<u8>,
        mut number: u8,
        mut rest: &[u8],
    ) -> Result<String, u32> {
        let taken = taken.into_bytes();
        changed.push(2);
        number += 1;
        rest = &rest[1..];
        work.run()?;
        Ok(format!("{taken:?} {changed:?} {number} {rest:?}"))
    }
    assert_eq!(
        call(&Flaky::new(2), "a".into(), vec![1], 1, &[1, 2, 3]).await.unwrap(),
        "[97] [1, 2] 2 [2, 3]"
    );
}

#[test]
fn each_binding_of_a_pattern_is_restored() {
    struct Wrapper<T>(T);
    #[fixed_delay_retry(2, "0")]
    fn call(
        work: &Flaky,
        (Wrapper(mut name), unique): (Wrapper<String>, Unique),
        Order { item, mut count }: Order,
        [first, ..]: [String; 2],
        (&(mut copied), whole @ Unique(_)): (&u32, Unique),
        (ref seen, ref mut kept): (u32, u32),
        _: Unique,
    ) -> Result<String, u32> {
        name.push('!');
        count += 1;
        copied += 1;
        *kept += seen;
        let text = item + &name + &(first + "?");
        work.run()?;
        Ok(format!("{text} {count} {copied} {kept} {unique:?} {whole:?}"))
    }
    let named = (Wrapper("a".to_owned()), Unique(1));
    let result = call(
        &Flaky::new(2),
        named,
        order(),
        ["b".into(), "c".into()],
        (&5, Unique(2)),
        (10, 0),
        Unique(0),
    );
    assert_eq!(result.unwrap(), "teaa!b? 2 6 30 Unique(1) Unique(2)");
}

#[test]
fn a_binding_of_an_or_pattern_is_restored() {
    #[fixed_delay_retry(2, "0")]
    fn call(work: &Flaky, (Ok(name) | Err(name)): Result<String, String>) -> Result<String, u32> {
        let text = name + "!";
        work.run().map(|_| text)
    }
    assert_eq!(call(&Flaky::new(2), Err("a".into())).unwrap(), "a!");
}

#[tokio::test]
async fn mutable_references_are_reborrowed() {
    fn append(mut sink: impl Write) {
        sink.write_char('x').unwrap();
    }
    #[fixed_delay_retry(2, "0")]
    async fn call(
        work: &Flaky,
        moved: &mut String,
        object: &mut (dyn Write + Send),
        mut window: &mut [u8],
    ) -> Result<u32, u32> {
        append(moved);
        append(object);
        window = &mut window[1..];
        window[0] += 1;
        work.run()
    }
    let (mut first, mut second, mut bytes) = (String::new(), String::new(), [0; 4]);
    assert_eq!(call(&Flaky::new(2), &mut first, &mut second, &mut bytes).await, Ok(3));
    assert_eq!((&*first, &*second, bytes), ("xxx", "xxx", [0, 3, 0, 0]));
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.count, self.item)
    }
}

impl Order {
    #[fixed_delay_retry(2, "0")]
    async fn consumed(self, work: &Flaky) -> Result<String, u32> {
        use std::fmt::{self as formatting};
        struct Nested;
        impl Nested {
            fn consume(self) -> Self {
                self
            }
        }
        let _: (Nested, fn(Self) -> formatting::Result) = (Nested.consume(), |_| Ok(()));
        let item = format!("{}{}", { self.item }, self::order().item);
        work.run().map(|_| item)
    }

    #[fixed_delay_retry(2, "0")]
    async fn changed(mut self, work: &Flaky) -> Result<Self, u32> {
        self.count += 1;
        work.run().map(|_| self)
    }

    #[fixed_delay_retry(2, "0")]
    async fn formatted(self, work: &Flaky) -> Result<String, u32> {
        let text = format!("{self}, {{self}}");
        drop(self);
        work.run().map(|_| text)
    }

    #[fixed_delay_retry(2, "0", on_retry = |_| assert_eq!(self.count, 1))]
    fn formatted_and_changed(mut self, work: &Flaky) -> Result<String, u32> {
        self.count += 1;
        work.run().map(|_| format!("{self:>1}"))
    }

    #[fixed_delay_retry(2, "0")]
    async fn shared(self: Arc<Self>, work: &Flaky) -> Result<u32, u32> {
        let count = tokio::spawn(async move { self.count }).await.unwrap();
        work.run().map(|_| count)
    }

    #[fixed_delay_retry(2, "0")]
    async fn counted(&mut self, work: &Flaky) -> Result<String, u32> {
        self.count += 1;
        work.run().map(|_| format!("{self}"))
    }

    #[fixed_delay_retry(2, "0")]
    async fn lent(&mut self, work: &Flaky) -> Result<u32, u32> {
        let this = self;
        this.count += 1;
        work.run()
    }

    #[fixed_delay_retry(2, "0")]
    async fn captured(&mut self, work: &Flaky) -> Result<u32, u32> {
        async move { self.count += 1 }.await;
        work.run()
    }

    #[fixed_delay_retry(2, "0")]
    #[expect(clippy::needless_arbitrary_self_type, reason = "only so can `self` be `mut`")]
    fn repointed<'a>(mut self: &'a Self, other: &'a Self, work: &Flaky) -> Result<u32, u32> {
        let before = self.count;
        self = other;
        work.run().map(|_| before * 10 + self.count)
    }
}

#[tokio::test]
async fn every_kind_of_receiver() {
    let twice = || Flaky::new(2);
    assert_eq!(order().consumed(&twice()).await.unwrap(), "teatea");
    assert_eq!(order().changed(&twice()).await.unwrap().count, 2);
    assert_eq!(order().formatted(&twice()).await.unwrap(), "1 tea, {self}");
    assert_eq!(order().formatted_and_changed(&twice()).unwrap(), "2 tea");
    assert_eq!(Arc::new(order()).shared(&twice()).await, Ok(1));
    let mut changed = order();
    assert_eq!(changed.counted(&twice()).await.unwrap(), "4 tea");
    assert_eq!((changed.lent(&twice()).await, changed.count), (Ok(3), 7));
    assert_eq!(changed.repointed(&order(), &twice()), Ok(71));
    assert_eq!((changed.captured(&twice()).await, changed.count), (Ok(3), 10));
}

impl Unique {
    #[fixed_delay_retry(2, "0")]
    async fn sum<T: AsRef<str>>(self, work: Flaky, generic: T) -> Result<String, u32> {
        work.run()?;
        Ok(format!("{}{}", self.0, generic.as_ref()))
    }
}

#[tokio::test]
async fn values_without_clone_can_be_borrowed() {
    assert_eq!(Unique(1).sum(Flaky::new(2), "x").await.unwrap(), "1x");
}

#[tokio::test]
async fn kept_values_are_never_cloned_and_keep_their_changes() {
    #[fixed_delay_retry(5, "0", keep(items, seen, cloned, rest, log))]
    async fn call(
        mut items: impl Iterator<Item = u8>,
        mut seen: Vec<u8>,
        cloned: Cloned,
        mut rest: &str,
        log: &mut String,
    ) -> Result<String, ()> {
        seen.extend(items.next());
        rest = &rest[1..];
        let moved = log;
        moved.push('.');
        (seen.len() == 3).then(|| format!("{seen:?} {:?} {rest}", cloned.0)).ok_or(())
    }
    let mut log = String::new();
    assert_eq!(
        call(1.., vec![], Cloned::default(), "abcd", &mut log).await.unwrap(),
        "[1, 2, 3] 0 d"
    );
    assert_eq!(log, "...");
}

#[tokio::test(start_paused = true)]
async fn clones_are_taken_only_when_they_may_be_needed() {
    macro_rules! clones {
        (#[$attribute:meta] |$value:ident| $body:expr) => {{
            #[$attribute]
            async fn call($value: Cloned) -> Result<(), ()> {
                $body;
                Err(())
            }
            let value = Cloned::default();
            let clones = Arc::clone(&value.0);
            call(value).await.unwrap_err();
            clones.load(Relaxed)
        }};
    }
    assert_eq!(
        clones!(
            #[fixed_delay_retry(2, "0")]
            |value| drop(value)
        ),
        2
    );
    assert_eq!(
        clones!(
            #[fixed_delay_retry(0, "0")]
            |value| drop(value)
        ),
        0
    );
    assert_eq!(
        clones!(
            #[retry(RetryPolicy::fixed_delay(2, std::time::Duration::ZERO))]
            |value| drop(value)
        ),
        2
    );
    assert_eq!(
        clones!(
            #[retry(RetryPolicy::lambda())]
            |value| drop(value)
        ),
        3
    );
    assert_eq!(
        clones!(
            #[fixed_delay_retry(2, "0", fallback = async |(), _| Err(()))]
            |value| drop(value)
        ),
        3
    );
    assert_eq!(
        clones!(
            #[fixed_delay_retry(2, "0")]
            |_unnamed| drop(String::new())
        ),
        0
    );
}

#[test]
fn a_field_or_a_path_of_the_same_name_needs_no_spare() {
    mod value {
        pub const ONE: u8 = 1;
    }
    struct Holder {
        pub value: u8,
    }
    #[expect(unused_variables, reason = "the attribute must not hide this warning")]
    #[expect(clippy::needless_pass_by_value, reason = "nor this one")]
    #[fixed_delay_retry(2, "0")]
    fn call(value: Cloned, holder: &Holder) -> Result<(), u8> {
        Err(holder.value + value::ONE)
    }
    let value = Cloned::default();
    let clones = Arc::clone(&value.0);
    assert_eq!((call(value, &Holder { value: 1 }), clones.load(Relaxed)), (Err(2), 0));
}

#[test]
fn format_strings_and_ranges_name_arguments() {
    #[fixed_delay_retry(2, "0")]
    fn call(work: &Flaky, mut end: u8, mut width: usize, r#type: String) -> Result<String, u32> {
        let range = 0..{
            end += 1;
            end
        };
        width += 1;
        let kind = r#type + "!";
        work.run().map(|_| format!("{:width$}{kind}", range.len()))
    }
    #[fixed_delay_retry(1, "0")]
    fn range_end(work: &Flaky, end: String) -> Result<usize, u32> {
        let range = String::new()..end;
        work.run().map(|_| range.end.len())
    }
    #[fixed_delay_retry(1, "0")]
    fn in_text(work: &Flaky, name: String) -> Result<String, u32> {
        let show = move || format!("{name}!");
        work.run().map(|_| show())
    }
    assert_eq!(call(&Flaky::new(2), 1, 2, "t".into()).unwrap(), "  2t!");
    assert_eq!(range_end(&Flaky::new(1), "abc".into()), Ok(3));
    assert_eq!(in_text(&Flaky::new(1), "abc".into()).unwrap(), "abc!");
}

#[tokio::test]
async fn exclusive_arguments_need_not_be_sync() {
    struct Connection(Cell<u32>);
    impl Connection {
        #[fixed_delay_retry(2, "0", keep(kept))]
        async fn sum(
            &mut self,
            work: &Flaky,
            other: &mut Self,
            mut kept: Self,
        ) -> Result<u32, u32> {
            work.run()?;
            Ok(self.0.get() + other.0.get() + kept.0.get())
        }
    }
    let task = tokio::spawn(async {
        let [mut first, mut second, third] = [1, 2, 3].map(|value| Connection(Cell::new(value)));
        first.sum(&Flaky::new(2), &mut second, third).await
    });
    assert_eq!(task.await.unwrap(), Ok(6));
}
