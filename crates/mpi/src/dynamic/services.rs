//! The name service, which the launcher keeps.

use super::{Jobs, of_class};
use crate::error::refuse;
use crate::{ErrorClass, Result};
use muster_pmi::Client;

impl Jobs {
    /// Lets other jobs find `port` by the name `service`.
    pub fn publish(&self, service: &str, port: &str) -> Result<()> {
        self.ask(ErrorClass::Service, |launcher| launcher.publish(service, port))
    }

    /// The port that is published as `service`.
    pub fn look_up(&self, service: &str) -> Result<String> {
        match self.ask(ErrorClass::Name, |launcher| launcher.lookup(service))? {
            Some(port) => Ok(port),
            None => refuse!(
                Name,
                "no port is published as {service:?}; has the server called MPI_Publish_name yet?"
            ),
        }
    }

    /// Withdraws what [`Self::publish`] has published.
    pub fn unpublish(&self, service: &str) -> Result<()> {
        self.ask(ErrorClass::Service, |launcher| launcher.unpublish(service))
    }

    /// Gives a process that was started directly a launcher.
    pub(super) fn need_launcher(&self, class: ErrorClass) -> Result<()> {
        if let Some(lifeline) = self.launcher.start_helper().map_err(of_class(class))? {
            self.runtime.engine().endpoint.watch(lifeline);
        }
        Ok(())
    }

    fn ask<T>(
        &self,
        class: ErrorClass,
        request: impl FnOnce(&mut Client) -> std::result::Result<T, muster_pmi::Error>,
    ) -> Result<T> {
        self.need_launcher(class)?;
        self.launcher.ask(request).map_err(of_class(class))
    }
}
