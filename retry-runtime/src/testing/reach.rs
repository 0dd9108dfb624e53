//! Which tests have a say in the code that runs now.
//!
//! A test makes a `Rule` and keeps it alive. Its thread holds it weakly, and so does each `Scope` that is
//! taken there.

use super::inject::Injection;
use super::run::Run;
use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

pub(super) enum Rule {
    /// With the waits that were skipped.
    SkipWaits(Mutex<Vec<Duration>>),
    Inject(Arc<Injection>),
    LeaveAlone(String),
    Run(Arc<Run>),
}

thread_local! {
    static THIS_THREAD: RefCell<Vec<Weak<Rule>>> = const { RefCell::new(Vec::new()) };
}

impl Rule {
    pub(super) fn on_this_thread(self) -> Arc<Self> {
        let rule = Arc::new(self);
        THIS_THREAD.with_borrow_mut(|rules| put_last(&rule, rules));
        rule
    }

    /// For a rule whose task may have moved to another thread, or shares its own with other tests.
    pub(super) fn renew(self: &Arc<Self>) {
        THIS_THREAD.with_borrow_mut(|rules| put_last(self, rules));
    }
}

/// Also takes out the rules that have ended.
pub(super) fn put_last(rule: &Arc<Rule>, rules: &mut Vec<Weak<Rule>>) {
    let rule = Arc::downgrade(rule);
    rules.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&rule));
    rules.push(rule);
}

/// The rules that hold on this thread, from the oldest.
pub(super) fn rules() -> Vec<Arc<Rule>> {
    // A call in the destructor of a thread's variable may find this one gone.
    let living =
        THIS_THREAD.try_with(|all| all.borrow().iter().filter_map(Weak::upgrade).collect());
    living.unwrap_or_default()
}

/// A thread's rules, as a `Scope` takes them along.
#[derive(Clone)]
pub(crate) struct Reach(Vec<Weak<Rule>>);

impl Reach {
    pub(crate) const NONE: Self = Self(Vec::new());

    pub(crate) fn current() -> Self {
        Self(rules().iter().map(Arc::downgrade).collect())
    }

    /// They hold on this thread too, until the result is dropped.
    pub(crate) fn enter(&self) -> Entered {
        let added = THIS_THREAD.try_with(|rules| {
            let mut rules = rules.borrow_mut();
            let is_new = |rule: &&Weak<Rule>| !rules.iter().any(|other| other.ptr_eq(rule));
            let added: Vec<_> = self.0.iter().filter(is_new).cloned().collect();
            rules.extend(added.iter().cloned());
            added
        });
        Entered(added.unwrap_or_default())
    }
}

pub(crate) struct Entered(Vec<Weak<Rule>>);

impl Drop for Entered {
    fn drop(&mut self) {
        for added in &self.0 {
            THIS_THREAD.with_borrow_mut(|rules| rules.retain(|rule| !rule.ptr_eq(added)));
        }
    }
}

/// A test's panic must not keep the next one from running.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::{Rule, THIS_THREAD};

    #[test]
    fn rules_that_have_ended_do_not_pile_up() {
        (0..3).for_each(|_| drop(Rule::LeaveAlone(String::new()).on_this_thread()));
        assert_eq!(THIS_THREAD.with_borrow(Vec::len), 1);
    }
}
