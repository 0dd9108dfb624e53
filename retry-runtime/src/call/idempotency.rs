//! A call's idempotency key. A call takes only a number, and the key is made from it when asked for.

use crate::time::platform::process_salt;
use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A number that no other call of this process has. Each thread takes them from a block of its own.
#[inline]
pub(super) fn call_number() -> u64 {
    const BLOCK: u64 = 1 << 20;
    static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static NEXT: Cell<u64> = const { Cell::new(0) };
    }
    let mut number = NEXT.get();
    if number.is_multiple_of(BLOCK) {
        number = NEXT_BLOCK.fetch_add(BLOCK, Relaxed);
    }
    NEXT.set(number + 1);
    number
}

/// A UUID of version 4: the number, hashed under a key from the operating system.
pub(super) fn key(number: u64) -> Box<str> {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let half = |which: u8| u128::from(SEED.hash_one((process_salt(), number, which)));
    let (version, variant) = (0x4 << 76, 0x2 << 62);
    let hex = format!(
        "{:032x}",
        (half(0) << 64 | half(1)) & !(0xf << 76 | 0x3 << 62) | version | variant
    );
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
}
