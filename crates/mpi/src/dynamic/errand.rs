//! Waiting for something that is no message, while messages keep moving.

use super::of_class;
use crate::runtime::Runtime;
use crate::{ErrorClass, Result};
use muster_transport::spawn_prompt_thread;
use std::sync::mpsc;

impl Runtime {
    /// Has a thread do `work`, which may block for any time, and sleeps until that is done.
    pub(super) fn run_errand<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let mut value = None;
        self.await_thread(Box::new(move || drop(sender.send(work()))), &mut || {
            value = value.take().or_else(|| receiver.try_recv().ok());
            value.is_some()
        })?;
        Ok(value.expect("that was waited for"))
    }

    fn await_thread(
        &self,
        work: Box<dyn FnOnce() + Send>,
        is_done: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let nudger = self.engine().endpoint.nudger()?;
        let thread = spawn_prompt_thread(move || {
            work();
            nudger.nudge();
        });
        let refused = |cause| format!("cannot start a thread to wait for another job: {cause}");
        let thread = thread.map_err(refused).map_err(of_class(ErrorClass::Other))?;
        self.wait_until(is_done);
        let _ = thread.join();
        Ok(())
    }
}
