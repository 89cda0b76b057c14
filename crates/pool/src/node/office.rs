//! Where a shared pool gives this machine's users their passes. The kernel says who is asking, and
//! nothing that they send is read.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use muster_cluster::Caller;
use muster_machine::Account;
use muster_sched::Pass;
use muster_seal::{Credential, Key};

use crate::home::{self, failure};
use crate::{Error, Home, wall_ms};

/// It is needed only for a call's first moment. The rest allows for clocks that differ.
const PASS_LIFE: Duration = Duration::from_secs(600);
const FAILURE_PAUSE: Duration = Duration::from_millis(100);

/// It has a thread of its own, since a directory of users may be slow.
pub fn open(home: &Home, key: Key) -> Result<(), Error> {
    let path = home.office();
    home::create_public(path.parent().expect("it is in a folder"))?;
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path).map_err(failure(&path))?;
    fs::set_permissions(&path, Permissions::from_mode(0o666)).map_err(failure(&path))?;
    std::thread::Builder::new().spawn(move || {
        for caller in listener.incoming() {
            match caller {
                Ok(caller) => drop(serve(caller, &key)),
                Err(_) => std::thread::sleep(FAILURE_PAUSE),
            }
        }
    })?;
    Ok(())
}

fn serve(mut socket: UnixStream, key: &Key) -> io::Result<()> {
    let id = rustix::net::sockopt::socket_peercred(&socket)?.uid;
    let issue = |account: Account| {
        let (groups, owns_pool) = (account.group_names(), id.is_root());
        let expires_at_ms = Some(wall_ms() + PASS_LIFE.as_millis() as u64);
        key.issue(&Pass::User {
            caller: Caller { name: account.name, groups, owns_pool },
            expires_at_ms,
        })
    };
    let answer: Result<Credential, String> =
        Account::with_id(id.as_raw()).map(issue).map_err(|error| error.to_string());
    socket.set_nonblocking(true)?;
    socket.write_all(&serde_json::to_vec(&answer)?)
}
