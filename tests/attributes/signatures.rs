use crate::flaky::Flaky;
use anyhow::bail;
use retry_runtime::fixed_delay_retry;
use std::error::Error;
use std::fmt::Display;
use std::io;

#[tokio::test]
async fn generics_impl_trait_and_lifetimes() {
    #[fixed_delay_retry(2, "0")]
    async fn generic<T, E, const N: usize>(
        work: &Flaky,
        item: T,
        error: impl Fn() -> E,
    ) -> Result<[T; N], E>
    where
        T: Clone,
    {
        work.run().map_err(|_| error())?;
        Ok(std::array::from_fn(move |_| item.clone()))
    }
    #[fixed_delay_retry(2, "0")]
    async fn opaque(
        work: &Flaky,
        limit: u8,
    ) -> Result<(impl Iterator<Item = u8> + use<>, u8), impl Display + use<>> {
        work.run().map(|_| (0..limit, limit))
    }
    #[fixed_delay_retry(2, "0")]
    fn borrowed<'a>(work: &Flaky, text: &'a str) -> Result<&'a str, &'a str> {
        work.run().map(|_| &text[1..]).map_err(|_| text)
    }
    assert_eq!(generic(&Flaky::new(2), "x", || ()).await, Ok(["x", "x"]));
    assert_eq!(opaque(&Flaky::new(2), 3).await.ok().map(|(items, _)| items.count()), Some(3));
    assert_eq!(borrowed(&Flaky::new(2), "abc"), Ok("bc"));
}

#[tokio::test]
async fn a_borrow_of_self_can_be_returned() {
    struct Cache(Flaky, String);
    impl Cache {
        #[fixed_delay_retry(2, "0")]
        async fn get(&self) -> Result<&str, u32> {
            self.0.run()?;
            Ok(&self.1)
        }
    }
    assert_eq!(Cache(Flaky::new(2), "hit".into()).get().await, Ok("hit"));
}

#[tokio::test]
async fn coercions_and_conversions_follow_the_return_type() {
    #[fixed_delay_retry(2, "0")]
    async fn boxed(work: &Flaky) -> Result<Box<dyn Display>, Box<dyn Error>> {
        let number: u8 = "7".parse()?;
        work.run().map_err(|_| io::Error::other("down"))?;
        Ok(Box::new(number))
    }
    #[fixed_delay_retry(2, "0")]
    fn aliased(work: &Flaky) -> io::Result<Box<dyn Display>> {
        work.run().map_err(|_| io::ErrorKind::Other)?;
        Ok(Box::new(8))
    }
    assert_eq!(boxed(&Flaky::new(2)).await.unwrap().to_string(), "7");
    assert_eq!(aliased(&Flaky::new(2)).unwrap().to_string(), "8");
}

#[tokio::test]
async fn every_way_out_of_the_body_fails_only_the_attempt() {
    macro_rules! question {
        ($result:expr) => {
            $result?
        };
    }
    macro_rules! body {
        ($work:ident) => {{
            let run = $work.run().unwrap();
            let nested = || -> anyhow::Result<u8> { Ok("x".parse()?) };
            assert!(nested().is_err());
            match run {
                1 => return Err(anyhow::anyhow!("returned")),
                2 => bail!("bailed"),
                3 => question!("x".parse::<u32>().map(Ok)),
                _ => Ok(run),
            }
        }};
    }
    #[fixed_delay_retry(9, "0")]
    async fn asynchronous(work: &Flaky) -> anyhow::Result<u32> {
        body!(work)
    }
    #[fixed_delay_retry(9, "0")]
    fn blocking(work: &Flaky) -> anyhow::Result<u32> {
        body!(work)
    }
    assert_eq!(asynchronous(&Flaky::new(0)).await.unwrap(), 4);
    assert_eq!(blocking(&Flaky::new(0)).unwrap(), 4);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_is_not_send_can_be_spawned() {
    #[fixed_delay_retry(2, "1s")]
    async fn plain(work: &Flaky, name: String) -> Result<String, Box<dyn Error>> {
        work.run().map_err(|run| run.to_string())?;
        Ok(name)
    }
    #[fixed_delay_retry(2, "1s", context = ctx, timeout = "1s", catch_panics, on_retry = |_| (), retry_if = |_| true)]
    async fn with_options(work: &Flaky) -> Result<u32, Box<dyn Error>> {
        work.run().map_err(|run| run.to_string())?;
        Ok(ctx.retry_count())
    }
    let task = tokio::spawn(async {
        let name = plain(&Flaky::new(2), "x".into()).await.unwrap();
        (name, with_options(&Flaky::new(2)).await.unwrap())
    });
    assert_eq!(task.await.unwrap(), ("x".to_owned(), 2));
}

#[tokio::test]
async fn native_async_functions_in_traits() {
    trait Source {
        async fn read(&mut self, work: &Flaky) -> Result<u32, u32>;

        #[fixed_delay_retry(1, "0")]
        async fn read_patiently(&mut self, work: &Flaky) -> Result<u32, u32> {
            self.read(work).await
        }
    }
    impl Source for u32 {
        #[fixed_delay_retry(2, "0")]
        async fn read(&mut self, work: &Flaky) -> Result<u32, u32> {
            *self += 1;
            work.run()
        }
    }
    let mut source = 0;
    assert_eq!((source.read_patiently(&Flaky::always()).await, source), (Err(6), 6));
}

#[test]
fn parameters_under_cfg() {
    #[fixed_delay_retry(2, "0", on_retry = |_| assert_eq!(name, "x"))]
    fn call(
        work: &Flaky,
        #[cfg(not(test))] name: Missing,
        #[cfg(test)] name: String,
        #[cfg(not(test))] mut other: Missing,
        #[cfg(not(test))] sink: &mut Missing,
    ) -> Result<String, u32> {
        #[cfg(not(test))]
        drop((other, sink));
        work.run().map(|_| name)
    }
    assert_eq!(call(&Flaky::new(2), "x".into()).unwrap(), "x");
}
