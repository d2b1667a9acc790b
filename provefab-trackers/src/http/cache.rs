//! Values kept with the tag that they are valid for, in a bounded amount of memory.

use std::{collections::HashMap, sync::Mutex};

use serde::{Serialize, de::DeserializeOwned};

use crate::lock;

const CAPACITY_BYTES: usize = 12 << 20;
/// About what an entry costs beside its text.
const ENTRY_BYTES: usize = 128;

/// Values are kept as the JSON of the fields that we read, which is a small part of an answer and
/// has a known size. The least recently used go first.
#[derive(Default)]
pub(crate) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<String, Entry>,
    bytes: usize,
    uses: u64,
}

struct Entry {
    tag: String,
    json: Box<[u8]>,
    bytes: usize,
    used: u64,
}

impl Cache {
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<(String, T)> {
        let entries = &mut *lock(&self.0);
        let entry = entries.by_key.get_mut(key)?;
        entries.uses += 1;
        entry.used = entries.uses;
        Some((entry.tag.clone(), serde_json::from_slice(&entry.json).ok()?))
    }

    pub fn put(&self, key: &str, tag: &str, value: &impl Serialize) {
        let Ok(json) = serde_json::to_vec(value) else { return };
        let bytes = ENTRY_BYTES + key.len() + tag.len() + json.len();
        let mut entries = lock(&self.0);
        entries.remove(key);
        if bytes > CAPACITY_BYTES {
            return;
        }
        while entries.bytes + bytes > CAPACITY_BYTES
            && let Some((oldest, _)) = entries.by_key.iter().min_by_key(|(_, entry)| entry.used)
        {
            let oldest = oldest.clone();
            entries.remove(&oldest);
        }
        entries.bytes += bytes;
        entries.uses += 1;
        let entry = Entry { tag: tag.into(), json: json.into(), bytes, used: entries.uses };
        entries.by_key.insert(key.into(), entry);
    }
}

impl Entries {
    fn remove(&mut self, key: &str) {
        self.bytes -= self.by_key.remove(key).map_or(0, |entry| entry.bytes);
    }
}

#[cfg(test)]
#[test]
fn the_least_recently_used_value_makes_room() {
    let (cache, large) = (Cache::default(), "x".repeat(CAPACITY_BYTES * 2 / 5));
    for key in ["a", "b", "a", "c"] {
        cache.put(key, "tag", &large);
    }
    cache.put("too large", "tag", &large.repeat(3));
    let kept = ["a", "b", "c", "too large"].map(|key| cache.get::<String>(key).is_some());
    assert_eq!(kept, [true, false, true, false]);
}
