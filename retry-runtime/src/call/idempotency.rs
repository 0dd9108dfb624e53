//! A call's idempotency key. A call takes only a number, and the key is made from it when asked for.

use crate::scope::frame::CallNumber;
use crate::time::platform::process_salt;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// A UUID of version 4: the number, hashed under a key from the operating system.
pub(super) fn key(number: CallNumber) -> Box<str> {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let half = |which: u8| u128::from(SEED.hash_one((process_salt(), number, which)));
    let (version, variant) = (0x4 << 76, 0x2 << 62);
    let hex = format!(
        "{:032x}",
        (half(0) << 64 | half(1)) & !(0xf << 76 | 0x3 << 62) | version | variant
    );
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
}
