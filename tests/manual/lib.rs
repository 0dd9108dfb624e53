//! Makes doctests of the Rust snippets in the README and in `docs/`.

#![cfg(doctest)]

macro_rules! pages {
    ($($(#[$condition:meta])* $page:ident,)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

#[doc = include_str!("../../README.md")]
mod readme {}

pages! {
    architecture,
    attributes,
    breaker,
    classification,
    configuration,
    contributing,
    delays,
    executors,
    #[cfg(feature = "test-util")] guide,
    http,
    middleware,
    moving,
    nesting,
    options,
    performance,
    porting,
    #[cfg(feature = "test-util")] recipes,
    telemetry,
    #[cfg(feature = "test-util")] testing,
}
