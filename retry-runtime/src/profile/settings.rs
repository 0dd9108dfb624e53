//! The part of a profile that `reload` replaces.

use crate::policy::RetryPolicy;
use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, mem};

/// What a call takes from its profile when it begins.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub policy: RetryPolicy,
    /// `Duration::MAX` stands for none.
    pub timeout: Duration,
    pub deadline: Duration,
    pub most_keys: usize,
}

/// Settings that can be replaced while calls read them.
///
/// A lock or an `Arc` would make threads slow each other on every call. So each thread keeps a copy of
/// the reloaded settings that it has read lately, and takes the lock only for a version that it lacks.
pub(super) struct Current {
    first: Settings,
    /// Zero until a reload. No two reloads in the process have the same one.
    version: AtomicU64,
    reloaded: Mutex<Option<Settings>>,
}

/// How many versions a thread keeps.
const COPIES: usize = 16;

thread_local! {
    static KEPT: RefCell<[Option<(u64, Settings)>; COPIES]> = const { RefCell::new([None; COPIES]) };
}

impl Current {
    pub(super) const fn new(first: Settings) -> Self {
        Self { first, version: AtomicU64::new(0), reloaded: Mutex::new(None) }
    }

    /// For the `const` methods that build a profile, which cannot reach behind the lock.
    #[track_caller]
    pub(super) const fn first_mut(&mut self) -> &mut Settings {
        let version = mem::replace(&mut self.version, AtomicU64::new(0)).into_inner();
        assert!(
            version == 0,
            "this profile has been reloaded; change the newer profile, and reload that"
        );
        &mut self.first
    }

    #[inline]
    pub(super) fn read<R>(&self, read: impl FnOnce(&Settings) -> R) -> R {
        match self.version.load(Acquire) {
            0 => read(&self.first),
            version => self.read_copy(version, read),
        }
    }

    fn read_copy<R>(&self, version: u64, read: impl FnOnce(&Settings) -> R) -> R {
        KEPT.with_borrow_mut(|kept| {
            match &mut kept[usize::try_from(version % COPIES as u64).unwrap_or(0)] {
                Some((kept, settings)) if *kept == version => read(settings),
                place => read(&place.insert(self.newest()).1),
            }
        })
    }

    #[cold]
    fn newest(&self) -> (u64, Settings) {
        let reloaded = self.reloaded.lock().unwrap_or_else(PoisonError::into_inner);
        (self.version.load(Relaxed), reloaded.unwrap_or(self.first))
    }

    pub(super) fn replace(&self, settings: Settings, version: Version) {
        let mut reloaded = self.reloaded.lock().unwrap_or_else(PoisonError::into_inner);
        *reloaded = Some(settings);
        self.version.store(version.0, Release);
    }
}

/// Stands for the settings of one reload, in a profile and in all its keys.
#[derive(Clone, Copy)]
pub(super) struct Version(u64);

impl Version {
    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// [`RetryProfile::reload`](crate::RetryProfile::reload) was given a profile with other guards, and has
/// changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReloadError {
    pub(super) guard: &'static str,
    pub(super) is_added: bool,
}

impl fmt::Display for ReloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (guard, change) = (self.guard, if self.is_added { "add" } else { "remove" });
        write!(
            f,
            "a reload cannot {change} the {guard}; give both profiles the same guards, or restart with the newer one"
        )
    }
}

impl std::error::Error for ReloadError {}
