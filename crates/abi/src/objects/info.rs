//! Info objects.

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;

use crate::constants::{MAX_INFO_KEY, MAX_INFO_VAL};
use crate::fault::Result;

/// The kinds of memory that buffers may lie in. None is a GPU's.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

/// Keys and values, in the order in which the keys were first set.
#[derive(Clone, Default)]
pub struct Info(RefCell<Vec<(Vec<u8>, Vec<u8>)>>);

impl Info {
    /// `MPI_INFO_ENV`, in a job of so many ranks.
    pub fn of_this_process(ranks: usize) -> Self {
        let arguments: Vec<_> = std::env::args_os().collect();
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_bytes()).collect();
        Self::of_environment(&arguments, Some(ranks))
    }

    /// What `MPI_INFO_ENV` says of a program that was started with `arguments`.
    pub fn of_environment(arguments: &[&[u8]], ranks: Option<usize>) -> Self {
        let mut pairs = Vec::new();
        if let [command, rest @ ..] = arguments {
            pairs.extend([("command", command.to_vec()), ("argv", rest.join(&b' '))]);
        }
        pairs.extend(ranks.map(|ranks| ("maxprocs", ranks.to_string().into_bytes())));
        pairs.push((MEMORY_KINDS.0, MEMORY_KINDS.1.into()));
        pairs.retain(|(_, value)| (1..=MAX_INFO_VAL as usize).contains(&value.len()));
        Self::from_pairs(pairs)
    }

    pub fn from_pairs<K: Into<Vec<u8>>, V: Into<Vec<u8>>>(
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        Self(RefCell::new(
            pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
        ))
    }

    /// The keys and values, as text.
    pub fn pairs(&self) -> Vec<(String, String)> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.0.borrow().iter().map(|(key, value)| (text(key), text(value))).collect()
    }

    fn position(&self, key: &[u8]) -> Result<Option<usize>> {
        let length = key.len();
        ensure!(
            (1..=MAX_INFO_KEY as usize).contains(&length),
            ERR_INFO_KEY,
            "the key has {length} characters, but it must have 1 to {MAX_INFO_KEY}"
        );
        Ok(self.0.borrow().iter().position(|(known, _)| known == key))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.position(key)?.map(|index| self.0.borrow()[index].1.clone()))
    }

    pub fn set(&self, key: &[u8], value: &[u8]) -> Result {
        let length = value.len();
        ensure!(
            length <= MAX_INFO_VAL as usize,
            ERR_INFO_VALUE,
            "the value has {length} characters, but the limit is {MAX_INFO_VAL}"
        );
        match self.position(key)? {
            Some(index) => self.0.borrow_mut()[index].1 = value.to_vec(),
            None => self.0.borrow_mut().push((key.to_vec(), value.to_vec())),
        }
        Ok(())
    }

    pub fn delete(&self, key: &[u8]) -> Result {
        let absent =
            || fault!(ERR_INFO_NOKEY, "the info object has no key '{}'", key.escape_ascii());
        let index = self.position(key)?.ok_or_else(absent)?;
        self.0.borrow_mut().remove(index);
        Ok(())
    }

    pub fn key_count(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn key(&self, index: usize) -> Option<Vec<u8>> {
        self.0.borrow().get(index).map(|(key, _)| key.clone())
    }
}
