//! Makes doctests of the Rust snippets in the README and in `docs/`.

macro_rules! pages {
    ($($(#[$condition:meta])* $page:ident,)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

#[doc = include_str!("../README.md")]
mod readme {}

pages! {
    architecture,
    #[cfg(feature = "host")] arguments,
    attributes,
    breaker,
    #[cfg(feature = "host")] brokers,
    classification,
    configuration,
    contributing,
    delays,
    executors,
    #[cfg(feature = "test-util")] guide,
    http,
    #[cfg(feature = "host")] invoker,
    #[cfg(feature = "kafka")] kafka,
    middleware,
    moving,
    operating,
    options,
    performance,
    porting,
    #[cfg(feature = "host")] queue,
    #[cfg(feature = "test-util")] recipes,
    stores,
    #[cfg(feature = "host")] streams,
    telemetry,
    #[cfg(all(feature = "host", feature = "test-util"))] testing,
    #[cfg(feature = "host")] timer,
}
