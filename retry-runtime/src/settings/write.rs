//! Writes a policy as Azure's `retry` block.

use super::block;
use crate::RetryPolicy;
use crate::policy::Curve;
use crate::policy::interval::Written;
use serde::ser::{Serialize, SerializeMap, Serializer};

impl Serialize for Written {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Writes Azure's `retry` block, with more keys for what Azure lacks. Needs the feature `serde`.
impl Serialize for RetryPolicy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let strategy = match self.curve {
            Curve::Fixed(_) => block::FIXED,
            Curve::Exponential { .. } => block::EXPONENTIAL,
            Curve::Schedule(_) => block::SCHEDULE,
            Curve::Lambda => block::LAMBDA,
        };
        map.serialize_entry(block::STRATEGY, strategy)?;
        map.serialize_entry(block::COUNT, &self.max_retry_count.map_or(-1, i64::from))?;
        match self.curve {
            Curve::Fixed(delay) => map.serialize_entry(block::DELAY, &Written(delay))?,
            Curve::Exponential { minimum, maximum, multiplier } => {
                map.serialize_entry(block::MINIMUM, &Written(minimum))?;
                map.serialize_entry(block::MAXIMUM, &Written(maximum))?;
                if let Some(multiplier) = multiplier {
                    map.serialize_entry(block::MULTIPLIER, &multiplier)?;
                }
            }
            Curve::Schedule(schedule) => {
                let delays: Vec<Written> = schedule.delays().map(Written).collect();
                map.serialize_entry(block::DELAYS, &delays)?;
            }
            Curve::Lambda => {}
        }
        if let Some((name, _)) =
            block::JITTERS.iter().find(|(_, jitter)| Some(*jitter) == self.jitter)
        {
            map.serialize_entry(block::JITTER, name)?;
        }
        match (self.max_elapsed, self.curve) {
            (Some(limit), _) => map.serialize_entry(block::MAX_ELAPSED, &Written(limit))?,
            (None, Curve::Lambda) => map.serialize_entry(block::MAX_ELAPSED, block::UNLIMITED)?,
            (None, _) => {}
        }
        if let Some(limit) = self.max_retry_after {
            map.serialize_entry(block::MAX_RETRY_AFTER, &Written(limit))?;
        }
        map.end()
    }
}
