//! A mistake against a real server on loopback.

use axum::Router;
use axum::http::HeaderMap;
use reqwest::Client;
use retry_runtime::{HttpError, ResponseExt, RetryProfile, retry};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use testkit::found_and_mended;
use testkit::loopback::{client, serve};

static SHOP: RetryProfile = RetryProfile::standard("shop");

async fn post(client: &Client, url: &str, key: &str, item: &str) -> Result<(), HttpError> {
    let request = client.post(url).header("idempotency-key", key).body(item.to_owned());
    request.send().await?.check_status().map(drop)
}

#[retry(profile = SHOP)]
async fn order(client: &Client, url: &str, item: &str) -> Result<(), HttpError> {
    post(client, url, &fastrand::u128(..).to_string(), item).await
}

#[retry(profile = SHOP, context = ctx)]
async fn mended(client: &Client, url: &str, item: &str) -> Result<(), HttpError> {
    post(client, url, ctx.idempotency_key(), item).await
}

#[tokio::test]
async fn an_order_under_a_new_key_in_each_attempt() {
    found_and_mended!(r#"["milk", "tea", "tea"]"#, order, mended, |order| {
        let orders = Arc::new(Mutex::new(HashMap::new()));
        let stored = Arc::clone(&orders);
        let store = async move |headers: HeaderMap, item: String| {
            stored.lock().unwrap().insert(headers["idempotency-key"].clone(), item);
        };
        let (client, url) =
            (client().unwrap(), serve(Router::new().fallback(store)).await.unwrap());
        order(&client, &url, "tea").await.unwrap();
        order(&client, &url, "milk").await.unwrap();
        let mut items: Vec<_> = orders.lock().unwrap().values().cloned().collect();
        items.sort();
        assert_eq!(items, ["milk", "tea"]);
    });
}
