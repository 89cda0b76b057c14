//! A map whose last few answers are at hand. Hashing would be a third of what a recorded call costs.

use foldhash::HashMap;

const RECENT_COUNT: usize = 32;

/// A key is an address or a handle, and a small number.
type Key = (usize, usize);

pub struct Memo<Value> {
    /// It is not inline, since a thread's stack may be too small to build it on.
    recent: Vec<Option<(Key, Value)>>,
    all: HashMap<Key, Value>,
}

impl<Value> Default for Memo<Value> {
    fn default() -> Self {
        Memo { recent: Vec::new(), all: HashMap::default() }
    }
}

impl<Value: Clone> Memo<Value> {
    #[inline(always)]
    pub fn get(&mut self, key: Key, find: impl FnOnce() -> Option<Value>) -> Option<&Value> {
        let slot = (key.0 ^ key.0 >> 7) % RECENT_COUNT;
        if !matches!(self.recent.get(slot), Some(Some((known, _))) if *known == key) {
            self.recall(slot, key, find);
        }
        self.recent[slot].as_ref().map(|(_, value)| value)
    }

    #[inline(never)]
    fn recall(&mut self, slot: usize, key: Key, find: impl FnOnce() -> Option<Value>) {
        let value = self
            .all
            .get(&key)
            .cloned()
            .or_else(|| find().inspect(|it| drop(self.all.insert(key, it.clone()))));
        self.recent.resize(RECENT_COUNT, None);
        self.recent[slot] = value.map(|value| (key, value));
    }

    pub fn insert(&mut self, key: Key, value: Value) {
        self.remove(key);
        self.all.insert(key, value);
    }

    pub fn remove(&mut self, key: Key) {
        self.recent.iter_mut().for_each(|it| drop(it.take_if(|(known, _)| *known == key)));
        self.all.remove(&key);
    }
}
