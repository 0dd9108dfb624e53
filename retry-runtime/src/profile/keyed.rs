//! One value for each key, in bounded memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub(super) struct Keyed<T> {
    table: Mutex<Table<T>>,
}

/// Only a key's hash is kept, so a key may be of any length, or a secret.
struct Table<T> {
    /// Each value, with the number of its latest use.
    entries: HashMap<u64, (Arc<T>, u64)>,
    uses: u64,
    /// The size at which it next makes room, if values in use have kept it above the bound.
    crowded_until: usize,
}

impl<T> Keyed<T> {
    pub(super) fn new() -> Self {
        Self { table: Mutex::new(Table { entries: HashMap::new(), uses: 0, crowded_until: 0 }) }
    }

    /// Visits each value. No key is added meanwhile.
    pub(super) fn each(&self, visit: impl Fn(&T)) {
        let table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        table.entries.values().for_each(|(value, _)| visit(value));
    }

    /// To make room it drops the idlest values, and none in use. It keeps those that are `precious` longer,
    /// but not in place of the eighth that was used last.
    pub(super) fn get(
        &self,
        key: impl Hash,
        most: usize,
        make: impl FnOnce() -> T,
        is_precious: fn(&T) -> bool,
    ) -> Arc<T> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let key = HASHER.hash_one(key);
        let mut table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        let Table { entries, uses, crowded_until } = &mut *table;
        *uses += 1;
        if let Some((value, used)) = entries.get_mut(&key) {
            *used = *uses;
            return Arc::clone(value);
        }
        if entries.len() >= most.max(*crowded_until) {
            // An eighth goes at once, so that the cost for each new key stays constant.
            let unused = entries.iter().filter(|(_, (value, _))| Arc::strong_count(value) == 1);
            let mut unused: Vec<_> =
                unused.map(|(key, (value, used))| (*used, is_precious(value), *key)).collect();
            unused.sort_unstable();
            let older = unused.len().saturating_sub(most / 8);
            unused[..older].sort_by_key(|(_, is_precious, _)| *is_precious);
            for (.., key) in unused.iter().take(entries.len() - most + most.div_ceil(8)) {
                entries.remove(key);
            }
            *crowded_until = entries.len() + entries.len() / 8;
        }
        Arc::clone(&entries.entry(key).or_insert((Arc::new(make()), *uses)).0)
    }
}
