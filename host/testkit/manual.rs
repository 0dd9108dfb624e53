//! Makes doctests of the Rust snippets in `host/docs/`.

macro_rules! pages {
    ($($(#[$condition:meta])* $page:ident,)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages! {
    brokers,
    invoker,
    #[cfg(feature = "kafka")] kafka,
    operating,
    queue,
    stores,
    streams,
    testing,
    timer,
}
