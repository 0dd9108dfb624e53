//! What the rate-limit headers say. Servers send them on every response, so a time of reset means
//! nothing unless the quota is spent.

use super::headers::Headers;
use super::hint;
use crate::parse_interval;
use std::time::{Duration, SystemTime};

const PREFIXES: [&str; 3] = ["ratelimit", "x-ratelimit", "x-rate-limit"];
/// Language models' APIs keep one quota of requests and one of tokens.
const SUFFIXES: [&str; 3] = ["", "-requests", "-tokens"];
const ANTHROPIC: [&str; 4] = ["requests", "tokens", "input-tokens", "output-tokens"];

pub(super) struct Quota {
    /// `None` if the server does not say what is left.
    pub is_spent: Option<bool>,
    pub reset: Option<Duration>,
}

pub(super) fn quotas(headers: &Headers<'_>) -> Vec<Quota> {
    let now = hint::now(headers);
    let mut quotas = Vec::new();
    for prefix in PREFIXES {
        for suffix in SUFFIXES {
            let first = |word| headers.all(&format!("{prefix}-{word}{suffix}")).next();
            quotas.push(Quota::new(first("remaining"), first("reset"), now));
        }
    }
    for quota in ANTHROPIC {
        let first = |word| headers.all(&format!("anthropic-ratelimit-{quota}-{word}")).next();
        quotas.push(Quota::new(first("remaining"), first("reset"), now));
    }
    for value in headers.all("ratelimit") {
        // A quota's name stands in quotes, and may hold any separator.
        let value: String = value.split('"').step_by(2).collect();
        // The IETF's drafts have had two forms: `remaining=0, reset=30`, and `"name";r=0;t=30, ..`.
        quotas.push(Quota::new(parameter(&value, "remaining"), parameter(&value, "reset"), now));
        let items = value.split(',');
        quotas
            .extend(items.map(|item| Quota::new(parameter(item, "r"), parameter(item, "t"), now)));
    }
    quotas
}

impl Quota {
    fn new(remaining: Option<&str>, reset: Option<&str>, now: SystemTime) -> Self {
        Self {
            // Some servers write -1 for a quota that they do not count.
            is_spent: remaining
                .and_then(|left| left.parse().ok())
                .map(|left: f64| (0.0..1.0).contains(&left)),
            reset: reset
                .and_then(|text| hint::until(text, now).or_else(|| parse_interval(text).ok())),
        }
    }
}

fn parameter<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.split([',', ';']).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}
