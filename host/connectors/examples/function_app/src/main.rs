//! A function app with one function for each of five triggers. Each folder beside `host.json` holds
//! a function's bindings. The manual's page on Azure says how to run and publish it.

use retry_azure::{CustomHandler, Invocation};
use serde::{Deserialize, Serialize};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Deserialize, Serialize)]
struct Order {
    id: u32,
}

#[derive(Deserialize)]
struct Event {
    subject: String,
}

#[derive(Deserialize)]
struct Price {
    cents: u64,
}

/// Queue Storage. The host delivers a message five times, and then moves it to `orders-poison`.
async fn ship(order: Order, invocation: Invocation) -> Outcome {
    if invocation.delivery_count() == Some(1) {
        return Err("the warehouse is busy".into());
    }
    Ok(invocation.set_output("shipped", &order)?)
}

/// Service Bus. It delivers a message ten times, and then dead-letters it.
async fn charge(order: Order, invocation: Invocation) -> Outcome<Order> {
    // The order's own id also catches an order that was sent twice.
    let key = format!("order-{}", order.id);
    invocation
        .log(format!("charged with the key {key} in delivery {:?}", invocation.delivery_count()));
    Ok(order)
}

/// Event Grid. It retries for up to a day.
async fn welcome(event: Event, invocation: Invocation) -> Outcome {
    invocation.log(format!("welcomed {}", event.subject));
    Ok(())
}

/// Blob Storage. The host tries five times, and then tells `webjobs-blobtrigger-poison`.
async fn scan(blob: Vec<u8>, invocation: Invocation) -> Outcome {
    let name: String = invocation.metadata("name")?.unwrap_or_default();
    invocation.log(format!("{name} has {} bytes", blob.len()));
    Ok(())
}

/// Cosmos DB. The host retries by the policy in this function's `function.json`.
async fn reprice(prices: Vec<Price>, invocation: Invocation) -> Outcome {
    let total: u64 = prices.iter().map(|price| price.cents).sum();
    let (retry, most) = (invocation.retry_count(), invocation.max_retry_count());
    invocation.log(format!("{total} cents in retry {retry:?} of {most:?}"));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), retry_azure::Error> {
    CustomHandler::new()
        .function("orders", ship)
        .function("payments", charge)
        .function("signups", welcome)
        .bytes_function("uploads", scan)
        .function("prices", reprice)
        .serve()
        .await
}
