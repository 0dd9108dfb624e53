//! `invoke` refuses an event that would not reach the handler as it was given.

use crate::log::{Log, logging};
use retry_host::{ErrorKind, InvocationContext, Invoker};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Field { limit: Option<f64> },
    List(Vec<Option<f32>>),
    Pair(u128, Option<f64>),
    Map(BTreeMap<String, Option<f64>>),
    Nested(Option<Box<Shape>>),
}

fn shapes(number: f32) -> [Shape; 4] {
    let wide = Some(f64::from(number));
    [
        Shape::Field { limit: wide },
        Shape::List(vec![None, Some(number)]),
        Shape::Pair(u128::MAX, wide),
        Shape::Map([("limit".to_owned(), wide)].into()),
    ]
}

fn nested(depth: usize) -> Shape {
    (1..depth).fold(Shape::Nested(None), |inner, _| Shape::Nested(Some(Box::new(inner))))
}

#[tokio::test(start_paused = true)]
async fn only_what_can_come_back_is_accepted() {
    let runs = Log::new();
    let handler = logging!(runs, |shape: Shape, _: InvocationContext| runs.push(shape));
    let invoker = Invoker::builder("f", handler)
        .concurrency(1)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    let refused = async |shape: Shape, cause: &str| {
        let error = invoker.invoke(shape).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidPayload);
        assert!(error.to_string().contains(cause), "{error}");
    };
    for (number, name) in [(f32::INFINITY, "inf"), (f32::NEG_INFINITY, "-inf"), (f32::NAN, "NaN")] {
        for shape in shapes(number) {
            refused(shape, &format!("it holds {name},")).await;
        }
    }
    refused(nested(130), "recursion limit").await;

    let good: Vec<Shape> = shapes(f32::MAX).into_iter().chain([nested(120)]).collect();
    for shape in &good {
        invoker.invoke(shape.clone()).await.unwrap();
    }
    invoker.drained().await.unwrap();
    assert_eq!(runs.all(), good);
}

#[tokio::test]
async fn raw_json_has_the_same_limit_on_nesting() {
    let queue = retry_host::Store::memory().queue::<Box<RawValue>>("f");
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let in_a_string = format!(r#"["\\", "\"{}"]"#, "[{".repeat(200));
    let side_by_side = format!("[{}0]", "{},".repeat(200));
    for good in [nested(127), in_a_string, side_by_side] {
        queue.invoke(RawValue::from_string(good).unwrap()).await.unwrap();
    }
    for bad in [nested(128), nested(500_000), format!(r#"{{"]\\":{}}}"#, nested(127))] {
        let error = queue.invoke(RawValue::from_string(bad).unwrap()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidPayload);
        assert!(error.to_string().contains("levels of nesting"), "{error}");
    }
}
