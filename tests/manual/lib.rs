//! Makes doctests of the Rust snippets in the READMEs and in `docs/`.

#![cfg(doctest)]

macro_rules! pages {
    ($($(#[$condition:meta])* $page:ident,)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

#[cfg(feature = "test-util")]
#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../retry-runtime/README.md")]
mod runtime_readme {}

pages! {
    attributes,
    breaker,
    classification,
    contributing,
    delays,
    #[cfg(feature = "test-util")] guide,
    http,
    layers,
    limiter,
    nesting,
    options,
    performance,
    porting,
    production,
    profiles,
    recipes,
    #[cfg(feature = "test-util")] testing,
}
