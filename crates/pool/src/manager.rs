//! The manager's process.

use muster_sched::Endpoint;

use crate::counter::Counter;
use crate::daemons::Footing;
use crate::metrics::Exporter;
use crate::{Daemon, Error, log};

pub fn serve(footing: Footing, announce: impl FnOnce(&Endpoint)) -> Result<(), Error> {
    let Footing { home, endpoint, listener, .. } = footing;
    let _ = rustix::thread::set_name(c"muster-manager");
    crate::allow_many_sockets();
    let path = home.store_file(Daemon::Manager);
    let (key, address) = (home.needed_key()?, listener.local_addr()?.ip());
    let mut counter = Counter::open(&endpoint.name, key.clone(), &path, Some(listener))?;
    counter.exporter = Some(Exporter::new(&home.name, key, address));
    home.update_card(|card| (card.is_up, card.manager) = (true, endpoint.clone()))?;
    announce(&endpoint);
    while !counter.desk.has_stopped() {
        counter.turn(Vec::new());
    }
    log("the pool has been stopped");
    // Whoever stopped it waits for their line to close, and may then start it again.
    home.vacate(Daemon::Manager, true).and(counter.close())
}
