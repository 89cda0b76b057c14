//! How the manager and a node daemon are started, found and stopped on this host.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use muster_network::{Address, PortRange, Selection, local_addresses};
use muster_sched::Endpoint;
use rustix::fs::{FlockOperation, Mode, fcntl_lock};
use rustix::process::{Flock, FlockType, Pid, Signal, fcntl_getlk, kill_process, setsid, umask};

use crate::home::{failure, missing};
use crate::{Error, Home, Setup, log, manager, node};

/// They lie below those that the kernel hands out for outgoing calls.
const PERSONAL_PORTS: &str = "20000-32000";
const MAX_LOG_BYTES: u64 = 1 << 20;
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// The variables that a daemon keeps of those it was started with, and so gives every job.
const KEPT_VARIABLES: [&str; 13] = [
    "CUDA_VISIBLE_DEVICES",
    "HOME",
    "LANG",
    "LOGNAME",
    "MUSTER_BUILDS",
    "MUSTER_HOME",
    "PATH",
    "QEMU_LD_PREFIX",
    "SHELL",
    "TMPDIR",
    "USER",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
];

/// One of a pool's two kinds of daemon.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Daemon {
    /// One for the pool.
    Manager,
    /// One on each machine.
    Node,
}

/// What a daemon has once it is the only one of its kind here, and listens.
pub(crate) struct Footing {
    pub home: Home,
    pub setup: Setup,
    pub endpoint: Endpoint,
    pub listener: TcpListener,
}

impl Daemon {
    /// `manager` or `node`.
    pub fn name(self) -> &'static str {
        self.word().trim_start_matches("--pool-")
    }

    /// The port that it has in a shared pool, unless another is chosen.
    pub fn usual_shared_port(self) -> u16 {
        if self == Daemon::Manager { 7611 } else { 7612 }
    }

    fn word(self) -> &'static str {
        if self == Daemon::Manager { "--pool-manager" } else { "--pool-node" }
    }

    pub(crate) fn started_by(word: &str) -> Option<Daemon> {
        [Daemon::Manager, Daemon::Node].into_iter().find(|daemon| daemon.word() == word)
    }

    /// Starts it as its [`Setup`] says, apart from this terminal and login, and waits until it listens.
    pub fn start(self, home: &Home) -> Result<Endpoint, Error> {
        self.start_by(Command::new(muster_prefix::OWN_BINARY).arg0("muster"), home)
    }

    /// The same, by a `command` that runs muster with the arguments which this adds.
    pub fn start_by(self, command: &mut Command, home: &Home) -> Result<Endpoint, Error> {
        let path = home.folder_of(self).join("log");
        if fs::metadata(&path).is_ok_and(|it| it.len() > MAX_LOG_BYTES) {
            fs::rename(&path, path.with_extension("old")).map_err(failure(&path))?;
        }
        let log = File::options().create(true).append(true).mode(0o600).open(&path);
        let is_kept = |name: &OsStr| KEPT_VARIABLES.iter().any(|kept| name == *kept);
        let given = Vec::from_iter(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))),
        );
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_kept(name))).envs(given);
        // The daemon leaves this folder, which a relative path would start from.
        let muster_home =
            std::env::var_os("MUSTER_HOME").and_then(|it| std::path::absolute(it).ok());
        command.envs(muster_home.map(|folder| ("MUSTER_HOME", folder)));
        command.args([self.word(), &home.name, if home.is_shared { "shared" } else { "personal" }]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.map_err(failure(&path))?);
        let (mut child, mut line) = (command.spawn()?, String::new());
        BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut line)?;
        let died = || Err(format!("it died; see {}", path.display()));
        serde_json::from_str(&line).unwrap_or_else(|_| died()).map_err(|cause: String| {
            let _ = child.wait();
            Error::Refused(format!("cannot start the pool's {} daemon: {cause}", self.name()))
        })
    }

    /// Its process on this host, if it runs.
    pub fn process(self, home: &Home) -> Option<Pid> {
        let lock = File::open(home.folder_of(self).join("lock")).ok()?;
        fcntl_getlk(&lock, &Flock::from(FlockType::WriteLock)).ok()??.pid
    }

    /// Where it listens on this host, if it runs.
    pub(crate) fn endpoint(self, home: &Home) -> Result<Endpoint, Error> {
        let setup = home.setup(self)?.ok_or_else(|| missing(&home.setup_file(self)))?;
        let addresses = addresses(&setup)?.iter().map(Address::to_string).collect();
        Ok(Endpoint { name: setup.name, addresses, port: setup.last_port.unwrap_or_default() })
    }

    /// Ends its process, if it runs, and waits until that has gone. Jobs go on.
    pub fn stop(self, home: &Home) -> Result<(), Error> {
        let deadline = Instant::now() + STOP_PATIENCE;
        // All that it has promised is on disk at every moment, so it needs no time to tidy up.
        while let Some(process) = self.process(home) {
            if kill_process(process, Signal::KILL) == Err(rustix::io::Errno::PERM)
                || deadline < Instant::now()
            {
                let (name, id) = (self.name(), process.as_raw_pid());
                return Err(Error::Refused(format!("cannot end the {name} daemon, process {id}")));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// Is this daemon until the pool stops, or the node leaves. `announce` is called once it listens.
    pub fn serve(self, home: Home, announce: impl FnOnce(&Endpoint)) -> Result<(), Error> {
        if home.is_shared {
            // Cgroups and the files that users copy must not depend on the shell that root used.
            umask(Mode::WGRP | Mode::WOTH);
        }
        let mut setup = home.setup(self)?.ok_or_else(|| missing(&home.setup_file(self)))?;
        let path = home.folder_of(self).join("lock");
        let lock = File::create(&path).map_err(failure(&path))?;
        fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).map_err(|cause| match self
            .process(&home)
            .map(Pid::as_raw_pid)
        {
            Some(id) => Error::Refused(format!("it runs already, as process {id}")),
            None => failure(&path)(cause),
        })?;
        let addresses = addresses(&setup)?;
        let listener = listen(&setup, &addresses)?;
        let (port, before) = (listener.local_addr()?.port(), setup.clone());
        (setup.last_port, setup.release) = (Some(port), muster_prefix::Build::own()?.release);
        setup.identity.get_or_insert_with(muster_seal::random_number);
        if setup != before {
            home.write_setup(self, &setup)?;
        }
        let addresses = addresses.iter().map(Address::to_string).collect();
        let endpoint = Endpoint { name: setup.name.clone(), addresses, port };
        let home_folder = std::env::home_dir().filter(|it| !home.is_shared && it.is_dir());
        std::env::set_current_dir(home_folder.unwrap_or_else(|| "/".into()))?;
        log(format!("the {} daemon of the pool {} starts, on port {port}", self.name(), home.name));
        let footing = Footing { home, setup, endpoint, listener };
        match self {
            Daemon::Manager => manager::serve(footing, announce),
            Daemon::Node => node::serve(footing, announce),
        }
    }

    /// The other side of [`start`](Self::start).
    pub(crate) fn serve_as_started(self, name: &str, kind: &str) -> Result<(), Error> {
        let _ = setsid();
        close_inherited_descriptors(None)?;
        let say = |news: Result<&Endpoint, String>| {
            let _ = writeln!(io::stdout(), "{}", serde_json::json!(news));
            File::open("/dev/null").map(rustix::stdio::dup2_stdout)
        };
        let home = Home::new(name, kind == "shared");
        let outcome = home.and_then(|home| self.serve(home, |endpoint| drop(say(Ok(endpoint)))));
        outcome.inspect_err(|error| drop(say(Err(error.to_string()))))
    }
}

/// Whoever waits for the end of a pipe that `muster up` was given would otherwise wait for ever,
/// and every user's ranks would inherit what root had open.
pub fn close_inherited_descriptors(kept: Option<i32>) -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let open: Vec<i32> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).collect();
    for descriptor in open.into_iter().filter(|&it| it > libc::STDERR_FILENO && Some(it) != kept) {
        // SAFETY: this process has opened nothing yet, so nothing in it owns the descriptor.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Those at which others can reach a daemon with this setup.
pub(crate) fn addresses(setup: &Setup) -> Result<Vec<Address>, Error> {
    let chosen = if setup.is_local { Some("127.0.0.0/8") } else { setup.network.as_deref() };
    let selection = chosen.map_or(Ok(Selection::default()), str::parse);
    selection.and_then(|it| local_addresses(&it)).map_err(|it| Error::Refused(it.to_string()))
}

fn listen(setup: &Setup, addresses: &[Address]) -> Result<TcpListener, Error> {
    let mut addresses = addresses.to_vec();
    if !setup.is_local && setup.network.is_none() {
        // With a second address it listens on all, so also on one that the host gets later.
        addresses.extend("127.0.0.1/8".parse::<Address>());
    }
    let on = |ports: String| muster_network::listen(&addresses, ports.parse::<PortRange>()?);
    let outcome = match (setup.port, setup.last_port) {
        (Some(port), _) => on(port.to_string()),
        (_, Some(port)) => on(port.to_string()).or_else(|_| on(PERSONAL_PORTS.to_owned())),
        _ => on(PERSONAL_PORTS.to_owned()),
    };
    outcome.map_err(|error| match error {
        muster_network::Error::NoPort(ports) => {
            let ports = setup.port.map_or(ports.to_string(), |port| port.to_string());
            Error::Refused(format!("port {ports} is taken or forbidden; --port chooses another"))
        }
        other => Error::Refused(other.to_string()),
    })
}
