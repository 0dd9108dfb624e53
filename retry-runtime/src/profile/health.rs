//! What a profile's guards know at one moment.

use crate::guard::breaker::state::CircuitState;
use std::time::Duration;

/// A snapshot of a profile's guards, from [`RetryProfile::health`](crate::RetryProfile::health). A field
/// is `None` if the profile lacks that guard.
///
/// With the feature `serde` it is written under the same names, after the key `available`. The time to
/// the probe becomes `seconds_to_probe`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileHealth {
    /// The breaker's state.
    pub breaker: Option<CircuitState>,
    /// How long the breaker's break goes on. It is `None` unless that is open and will probe.
    pub time_to_probe: Option<Duration>,
    /// The retries that the budget would allow.
    pub tokens: Option<u32>,
    /// The attempts that the limiter lets begin in a second. It is `None` while that does not space them.
    pub rate: Option<f64>,
    /// The attempts in the limiter's line.
    pub waiting: Option<usize>,
    /// The attempts that the limiter has let through, and that wait for their answer.
    pub running: Option<usize>,
}

impl ProfileHealth {
    /// This is false from the breaker's opening until a probe has succeeded.
    #[must_use]
    pub fn is_available(&self) -> bool {
        self.breaker.is_none_or(|state| state == CircuitState::Closed)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for ProfileHealth {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("ProfileHealth", 7)?;
        fields.serialize_field("available", &self.is_available())?;
        fields.serialize_field("breaker", &self.breaker.map(CircuitState::name))?;
        fields
            .serialize_field("seconds_to_probe", &self.time_to_probe.map(|it| it.as_secs_f64()))?;
        fields.serialize_field("tokens", &self.tokens)?;
        fields.serialize_field("rate", &self.rate)?;
        fields.serialize_field("waiting", &self.waiting)?;
        fields.serialize_field("running", &self.running)?;
        fields.end()
    }
}
