//! What the attributes expand to, also for half-typed input that only an editor passes on.

use crate::expand;
use crate::model::attribute::Strategy;
use proc_macro2::{Delimiter, Group, TokenStream};
use quote::quote;

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}

fn expand(arguments: &str, item: &str) -> String {
    expand::attribute(Strategy::Fixed, &tokens(arguments), &tokens(item)).to_string()
}

/// Expands a function with `fragment` after `arguments`, as `macro_rules!` would pass it.
fn expand_fragment(strategy: Strategy, arguments: &str, fragment: &str, item: &str) -> String {
    let (arguments, fragment) = (tokens(arguments), Group::new(Delimiter::None, tokens(fragment)));
    expand::attribute(strategy, &quote!(#arguments #fragment), &tokens(item)).to_string()
}

#[test]
fn a_half_typed_body_passes_through() {
    for signature in ["async fn f(client: Client) -> R", "fn f(client: Client) -> R"] {
        let expansion = expand(r#"4, "1s""#, &format!("{signature} {{ let x = client. }}"));
        assert!(
            expansion.contains("let x = client . }") && !expansion.contains("compile_error"),
            "{expansion}"
        );
    }
}

#[test]
fn a_half_typed_future_is_emitted_beside_its_error() {
    let expansion = expand(r#"4, "1s""#, "fn f() -> F { async { client. } }");
    assert!(
        expansion.contains("compile_error") && expansion.ends_with("{ async { client . } }"),
        "{expansion}"
    );
}

#[test]
fn every_prefix_of_an_attribute_gives_back_the_function() {
    let whole = r#"4 , delay_interval = "1s" , context = ctx , keep (a) , retry_if = | e | e . is_busy () ,
        timeout = LIMIT , fallback = async | e , r | Err (e) , crate = a :: b , catch_panics"#;
    let words: Vec<&str> = whole.split_whitespace().collect();
    for end in 0..=words.len() {
        let expansion = expand(&words[..end].join(" "), "async fn f(mut a: A) -> R { a.body() }");
        assert!(
            expansion.contains("a . body ()") && expansion.matches("compile_error").count() <= 1,
            "{expansion}"
        );
    }
}

#[test]
fn a_policy_of_constants_is_not_copied_into_the_call() {
    let is_constant = |options: &str| {
        !expand(&format!(r#"4, "1s", {options}"#), "async fn f(a: u8) -> R { a }")
            .contains("__policy")
    };
    assert!(
        ["", "keep(a)", "jitter = Jitter::Full", "max_retry_after = limits::HINT"]
            .into_iter()
            .all(is_constant)
    );
    assert!(
        ![
            "jitter = a",
            "max_retry_after = <T as Limits>::HINT",
            "max_retry_after = <T>::HINT",
            "max_retry_after = N"
        ]
        .into_iter()
        .any(is_constant)
    );
}

#[test]
fn references_and_primitives_need_no_spare() {
    for receiver in ["&self", "self: &Self"] {
        let item = format!("async fn f({receiver}, a: u64, b: &str) -> R {{ (self, a, b) }}");
        let expansion = expand(r#"4, "1s""#, &item);
        assert!(!expansion.contains("spare") && expansion.contains("async move"), "{expansion}");
    }
}

#[test]
fn a_parameter_lends_its_cfg_allow_and_expect_but_no_other_attribute() {
    let item = "fn f(#[cfg(on)] #[allow(quiet)] #[expect(met)] #[deny(once)] a: A) -> R { a }";
    let expansion = expand(r#"4, "1s""#, item);
    let copies = |word| expansion.matches(word).count() - 1;
    assert!(copies("(on)") > 0 && copies("(quiet)") > 0 && copies("(once)") == 0, "{expansion}");
    assert!(copies("allow (met)") > 0 && !expansion.contains("expect"), "{expansion}");
}

#[test]
fn an_error_keeps_the_context_under_the_named_crate() {
    let expansion = expand("4, unknown = a, crate = b, context = ctx", "fn f() -> R { ctx }");
    assert!(expansion.contains("let ctx : & b :: RetryContext"), "{expansion}");
}

#[test]
fn a_negated_macro_fragment_is_still_a_literal() {
    let arguments = r#"4, "1s", "1m", multiplier = -"#;
    let expansion = expand_fragment(Strategy::Exponential, arguments, "2", "fn f() -> R { a }");
    assert!(expansion.contains("- 2.0") && !expansion.contains("__policy"), "{expansion}");
}

#[test]
fn a_fallback_is_awaited_once() {
    let keeps_block = |closure: &str| {
        let arguments = format!(r#"4, "1s", fallback = {closure} async {{ inner }}"#);
        expand(&arguments, "async fn f() -> R { a }").contains("async { inner }")
    };
    assert!(keeps_block("async |_, _|") && !keeps_block("|_, _|"));
}

#[test]
fn a_breaker_is_seen_through_parentheses_pointers_and_fragments() {
    let expansion = |breaker: &str| {
        expand_fragment(
            Strategy::Fixed,
            r#"4, "1s", breaker = &"#,
            breaker,
            "async fn f() -> R { a }",
        )
    };
    let is_refused = |breaker| expansion(breaker).contains("compile_error");
    let inline = ["(CircuitBreaker::new())", "Arc::new(CircuitBreaker::new())"];
    assert!(inline.into_iter().all(is_refused));
    let shared = ["Arc::clone(&breaker)", "Registry::get_or(CircuitBreaker::new())"];
    assert!(!shared.into_iter().any(is_refused));
    assert!(expansion("BREAKER").contains("static _SHARED"));
}

#[test]
fn a_progress_option_can_read_only_what_outlasts_an_attempt() {
    let is_refused = |parameter: &str, name: &str| {
        let item = format!("fn f({parameter}) -> R {{ {name} }}");
        expand(&format!(r#"4, "1s", progress = {name}.done"#), &item).contains("compile_error")
    };
    assert!(is_refused("mut self", "self") && is_refused("mut offset: u64", "offset"));
    assert!(!is_refused("mut self: &mut Self", "self"));
}

#[test]
fn only_the_blocks_own_mark_is_taken_off_a_method() {
    let item = "#[other::inherit] #[other::__private::mark] fn f() -> R { a }";
    let expansion = expand(r#"4, "1s""#, item);
    assert!(expansion.contains("other :: inherit") && expansion.contains(":: mark"), "{expansion}");
}

#[test]
fn a_policy_in_a_static_is_borrowed_and_any_other_is_cloned() {
    let is_cloned = |policy: &str| {
        let expansion = expand_fragment(Strategy::Policy, "&", policy, "fn f() -> R { a }");
        assert!(!expansion.contains("compile_error"), "{expansion}");
        expansion.contains("Clone")
    };
    assert!(!["POLICY", "(POLICY)", "SETTINGS.policy"].into_iter().any(is_cloned));
    assert!(["policy", "Policy", "_0"].into_iter().all(is_cloned));
}

/// A `mut` that nothing outside the body needs would get a warning there.
#[test]
fn a_signature_keeps_only_the_mut_that_is_needed_outside_the_body() {
    let keeps_mut = |options: &str, parameter: &str| {
        let item = format!("fn f({parameter}) -> R {{ (a, self) }}");
        let expansion = expand(&format!(r#"4, "1s", {options}"#), &item);
        assert!(!expansion.contains("compile_error"), "{expansion}");
        let signature = &expansion[expansion.find("fn f").unwrap()..];
        signature[..signature.find("->").unwrap()].contains("mut")
    };
    let reads = "on_retry = |_| read(a, self)";
    for (options, parameter, expected) in [
        ("", "mut a: u8", false),
        ("", "mut a: String", false),
        ("", "mut self: &Self", false),
        ("keep(a)", "mut a: u8", true),
        (reads, "a: u8", false),
        (reads, "mut a: u8", true),
        (reads, "mut a: String", false),
        (reads, "mut self: &Self", false),
    ] {
        assert_eq!(keeps_mut(options, parameter), expected, "{parameter} with {options}");
    }
}

#[test]
fn an_option_may_change_an_owned_argument_but_not_a_copied_one() {
    let is_refused = |kind: &str| {
        let item = format!("fn f(mut a: {kind}) -> R {{ a }}");
        expand(r#"4, "1s", on_retry = |_| a = next()"#, &item).contains("compile_error")
    };
    assert!(is_refused("u64") && !is_refused("String"));
}
