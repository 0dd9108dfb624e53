use axum::routing::{get, post};
use axum::{Router, http::HeaderMap};
use retry_runtime::testing::every_fault;
use shop::Shop;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

#[tokio::test]
async fn no_fault_orders_an_item_twice() {
    every_fault(async || {
        // Like the real server, this one places one order for each key.
        let orders = Arc::new(Mutex::new(HashSet::new()));
        let placed = Arc::clone(&orders);
        let place = async move |headers: HeaderMap| {
            placed.lock().unwrap().insert(headers["idempotency-key"].clone());
        };
        let server = Router::new().route("/price", get("250")).route("/orders", post(place));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, server).into_future());

        let shop = Shop::new(reqwest::Client::builder().no_proxy().build().unwrap(), base);
        shop.order_all(&["tea", "milk"]).await.unwrap();
        assert!(shop.order_if_cheap("cake", 300).await.unwrap());
        assert_eq!(orders.lock().unwrap().len(), 3);
    })
    .await;
}
