//! A launcher for ranks that are threads of one process.

use muster_transport::{Error, Launcher};
use std::collections::HashMap;
use std::sync::{Arc, Barrier, Mutex};

#[derive(Clone)]
pub(crate) struct Threads {
    store: Arc<Mutex<HashMap<String, String>>>,
    barrier: Arc<Barrier>,
}

impl Threads {
    pub fn new(ranks: usize) -> Self {
        Self { store: Arc::default(), barrier: Arc::new(Barrier::new(ranks)) }
    }
}

impl Launcher for Threads {
    fn put(&self, key: &str, value: &str) -> Result<(), Error> {
        self.store.lock().expect("no holder panics").insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    fn get(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(self.store.lock().expect("no holder panics").get(key).cloned())
    }

    fn barrier(&self) -> Result<(), Error> {
        self.barrier.wait();
        Ok(())
    }

    fn abort(&self, message: &str) -> ! {
        panic!("{message}")
    }
}
