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
    classification,
    configuration,
    contributing,
    delays,
    http,
    #[cfg(feature = "host")] invoker,
    #[cfg(feature = "kafka")] kafka,
    performance,
    porting,
    stores,
    #[cfg(feature = "host")] streams,
    telemetry,
    #[cfg(feature = "host")] testing,
    #[cfg(feature = "host")] timer,
}
