//! The ways in which a client and a server can talk.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reqwest {
    V0_12,
    V0_13,
}

/// The client's TLS library.
#[cfg(feature = "protocols")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tls {
    Rustls,
    Native,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub reqwest: Reqwest,
    pub http2: bool,
    #[cfg(feature = "protocols")]
    pub tls: Option<Tls>,
}

/// Every setup. Each is printed, so a failed test's output ends with the one at fault.
pub fn setups() -> impl Iterator<Item = Setup> {
    [Reqwest::V0_12, Reqwest::V0_13].into_iter().flat_map(of).inspect(|setup| println!("{setup:?}"))
}

#[cfg(not(feature = "protocols"))]
fn of(reqwest: Reqwest) -> [Setup; 1] {
    [Setup { reqwest, http2: false }]
}

#[cfg(feature = "protocols")]
fn of(reqwest: Reqwest) -> [Setup; 5] {
    [
        (false, None),
        (true, None),
        (false, Some(Tls::Rustls)),
        (true, Some(Tls::Rustls)),
        (false, Some(Tls::Native)),
    ]
    .map(|(http2, tls)| Setup { reqwest, http2, tls })
}
