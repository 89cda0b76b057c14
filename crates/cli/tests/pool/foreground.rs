//! `muster daemon`, as a service manager sees it.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use muster_pool::Daemon;

use crate::Pool;
use crate::support::{DEADLINE, Run};

#[test]
fn a_daemon_says_when_it_is_ready_and_by_its_status_that_it_is_not_to_be_restarted() {
    let pool = Pool::with_slots(1);
    Daemon::Node.stop(&pool.files("default")).unwrap();
    let name = format!("muster-test/notices/{}", std::process::id());
    let notices = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    notices.set_read_timeout(Some(DEADLINE)).unwrap();

    let node = pool.muster(&["daemon", "node"]).env("NOTIFY_SOCKET", format!("@{name}")).start();
    let mut notice = [0; 7];
    notices.recv(&mut notice).unwrap();
    assert_eq!(&notice, b"READY=1");
    assert_eq!(pool.run("--wait", "echo $MUSTER_JOB_ID").succeed(), "1\n");

    pool.muster(&["down"]).succeed();
    assert_eq!(node.finish().code(), Some(0));
    assert_eq!(pool.muster(&["daemon", "node"]).finish().code(), Some(6));
}
