//! What is known of a call at compile time.

use crate::policy::RetryPolicy;
use crate::report::level::LogLevel;
use crate::report::site::{Place, Site};
use crate::scope::frame::Key;
use std::time::Duration;

/// A static whose address stands for the family of a block, or of a function that calls itself.
pub struct Family(#[expect(dead_code, reason = "gives it an address of its own")] u8);

impl Family {
    pub const NEW: Self = Self(0);
}

/// Generated code keeps this in a constant.
pub struct Declared {
    pub policy: RetryPolicy,
    pub(super) site: Site,
    family: Option<&'static Family>,
    /// The retried block around a method that has an attribute of its own. The two share no count, but
    /// the block's methods must hear of its idempotency key.
    pub(super) block: Option<&'static Family>,
    pub(super) is_blocking: bool,
}

impl Declared {
    /// Stands in for a policy that is chosen at run time.
    pub const NO_POLICY: RetryPolicy = RetryPolicy::fixed_delay(0, Duration::ZERO);

    /// The policy under the option `backoff`, whose iterator has the count and the delays.
    pub const UNLIMITED: RetryPolicy = RetryPolicy::fixed_delay(-1, Duration::ZERO);

    /// `item` gives the `type_name` of an item that is declared inside the function.
    pub const fn new(
        policy: RetryPolicy,
        module: &'static str,
        function: &'static str,
        item: fn() -> &'static str,
    ) -> Self {
        let site = Site { module, function, place: Place::Item(item), level: LogLevel::Error };
        Self { policy, site, family: None, block: None, is_blocking: false }
    }

    pub const fn level(mut self, level: LogLevel) -> Self {
        self.site.level = level;
        self
    }

    pub const fn family(self, family: &'static Family) -> Self {
        Self { family: Some(family), ..self }
    }

    pub const fn in_block(self, block: &'static Family) -> Self {
        Self { block: Some(block), ..self }
    }

    pub const fn blocking(self) -> Self {
        Self { is_blocking: true, ..self }
    }

    #[inline]
    pub(super) fn family_key(&self) -> Option<Key> {
        self.family.map(Key::of)
    }
}
