//! The trial of a plain call. Its future has no room for one, and is to be no larger in a test than its
//! peers' are. But the call does not move once it has begun, so its address finds the trial.

use super::state::Trial;
use crate::call::plain::{Plain, Plan};
use crate::guard::Permits;
use crate::scope::frame::Key;
use crate::testing::reach::locked;
use std::collections::BTreeMap;
use std::sync::Mutex;

static TRIALS: Mutex<BTreeMap<Key, Trial>> = Mutex::new(BTreeMap::new());

impl Plain {
    #[track_caller]
    pub fn trial<'a>(&mut self, plan: impl Into<Plan<'a>>) -> Trial {
        if !Trial::is_wanted() {
            return Trial::NONE;
        }
        let trial = locked(&TRIALS).entry(Key::of(self)).or_default().started();
        trial.of_caller(&self.driver(plan.into(), &mut Permits::default()))
    }

    /// Whether a test throws the success of the last attempt away.
    pub fn loses_reply(&self) -> bool {
        let trial = locked(&TRIALS).get(&Key::of(self)).cloned();
        trial.is_some_and(|trial| trial.loses_reply())
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        locked(&TRIALS).remove(&Key::of(self));
    }
}
