//! `--windows`: a pane of tmux for the main prompt and for each rank. Each runs a console, which calls the hub.

use std::ffi::OsString;
use std::io::{IsTerminal, stdin};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_agent::signals::{self, SignalQueue};
use muster_wire::Channel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

use crate::console::{self, FromConsole, ToConsole};

/// The first argument of a copy of this binary that is to be a pane. The hub's process id and the seat follow.
pub const PANE_WORD: &str = "--debug-pane";

const MAX_RANKS: usize = 64;
const RANKS_PER_WINDOW: usize = 8;
const PANE_PATIENCE: Duration = Duration::from_secs(30);

/// They are closed when this is dropped.
#[derive(Default)]
pub struct Windows {
    ids: Vec<String>,
    /// The session's name, unless they are in the user's own.
    session: Option<String>,
    client: Option<Child>,
}

pub fn check() -> Result<()> {
    let path = muster_prefix::find_program("tmux".as_ref(), std::env::var_os("PATH").as_deref());
    path.map(drop).context("tmux is not found; install it, or leave out --windows")
}

impl Windows {
    /// Gives the line to each seat's console too.
    pub fn open(ranks: &[u32]) -> Result<(Windows, Vec<Channel<ToConsole, FromConsole>>)> {
        ensure!(
            ranks.len() <= MAX_RANKS,
            "--windows shows at most {MAX_RANKS} ranks; choose some with --ranks"
        );
        let hub = std::process::id().to_string();
        let listener = UnixListener::bind_addr(&address(&hub)?)?;
        let session = std::env::var_os("TMUX")
            .is_none_or(|it| it.is_empty())
            .then(|| format!("muster-{hub}"));
        let mut windows = Windows { ids: Vec::new(), session, client: None };
        // tmux reads a command of several words without a shell, and none of these is the user's.
        let binary = format!("/proc/{hub}/exe");
        let titles = ranks.iter().map(|rank| format!("rank {rank}"));
        let (mut last_pane, mut main_pane) = (String::new(), None);
        for (seat, title) in ["all ranks".to_owned()].into_iter().chain(titles).enumerate() {
            let is_first_of_window = seat == 0 || (seat > 1 && (seat - 1) % RANKS_PER_WINDOW == 0);
            let opening = match (&windows.session, windows.ids.last()) {
                _ if !is_first_of_window => vec!["split-window", "-d", "-t", &last_pane],
                (_, Some(last)) => vec!["new-window", "-d", "-a", "-t", last, "-n", "muster"],
                (Some(name), None) => {
                    vec!["new-session", "-d", "-s", name, "-n", "muster", "-x", "200", "-y", "60"]
                }
                (None, None) => vec!["new-window", "-n", "muster"],
            };
            let console = [
                "-P",
                "-F",
                "#{window_id} #{pane_id}",
                &binary,
                PANE_WORD,
                &hub,
                &seat.to_string(),
            ];
            let ids = tmux(&[&opening[..], &console].concat())?;
            let (window, pane) = ids.trim().split_once(' ').context("tmux has named no pane")?;
            if is_first_of_window {
                windows.ids.push(window.to_owned());
                tmux(&["set-option", "-w", "-t", window, "pane-border-status", "top"])?;
            }
            tmux(&[
                "select-pane",
                "-t",
                pane,
                "-T",
                &title,
                ";",
                "select-layout",
                "-t",
                window,
                "tiled",
            ])?;
            main_pane.get_or_insert(pane.to_owned());
            last_pane = pane.to_owned();
        }
        tmux(&["select-pane", "-t", &main_pane.unwrap_or_default()])?;
        let consoles = accept(&listener, ranks.len() + 1)?;
        windows.show()?;
        Ok((windows, consoles))
    }

    fn show(&mut self) -> Result<()> {
        let Some(name) = &self.session else {
            eprintln!("muster: the ranks' panes are in a new window of this tmux session");
            return Ok(());
        };
        tmux(&["set-option", "-t", name, "mouse", "on"])?;
        // It stays on the screen of one who leaves tmux.
        eprintln!("muster: `tmux attach -t {name}` shows the ranks' panes; Ctrl-C here quits");
        if stdin().is_terminal() {
            self.client = Some(Command::new("tmux").args(["attach-session", "-t", name]).spawn()?);
        }
        Ok(())
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        // Each fails if its panes have ended already.
        if let Some(name) = self.session.as_ref().filter(|_| !self.ids.is_empty()) {
            // The user's settings may move a client to another session, where it would stay.
            let _ = tmux(&["detach-client", "-s", &format!("={name}")]);
            let _ = tmux(&["kill-session", "-t", &format!("={name}")]);
        }
        self.ids
            .iter()
            .filter(|_| self.session.is_none())
            .for_each(|id| drop(tmux(&["kill-window", "-t", id])));
        self.client.iter_mut().for_each(|client| drop(client.wait()));
    }
}

/// Is one pane's console.
pub fn be_pane(arguments: &[OsString]) -> Result<()> {
    let [hub, seat] = arguments else { bail!("only `muster debug --windows` starts this") };
    let socket = UnixStream::connect_addr(&address(&hub.to_string_lossy())?)?;
    ensure!(is_own(&socket), "that debugger is another user's");
    // Nothing could resume a pane.
    signals::block(&[libc::SIGTSTP, libc::SIGQUIT]);
    let interrupts = SignalQueue::new(&[libc::SIGINT])?;
    console::run(socket, Some(seat.to_string_lossy().parse()?), Some(interrupts))
}

fn address(hub: &str) -> std::io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("muster/debug/{}/{hub}", geteuid().as_raw()))
}

fn is_own(socket: &UnixStream) -> bool {
    socket_peercred(socket).is_ok_and(|it| it.uid == geteuid())
}

fn accept(listener: &UnixListener, count: usize) -> Result<Vec<Channel<ToConsole, FromConsole>>> {
    let deadline = Instant::now() + PANE_PATIENCE;
    let wait = |interest: PollFd| {
        let left = deadline
            .checked_duration_since(Instant::now())
            .context("a pane of tmux did not start")?;
        Ok::<_, anyhow::Error>(
            poll(&mut [interest], Some(&Timespec::try_from(left)?)).is_ok_and(|it| it > 0),
        )
    };
    let mut consoles = Vec::from_iter((0..count).map(|_| None));
    while consoles.iter().any(Option::is_none) {
        let caller =
            wait(PollFd::new(listener, PollFlags::IN))?.then(|| listener.accept()).transpose()?;
        let Some((socket, _)) = caller.filter(|(socket, _)| is_own(socket)) else { continue };
        let mut line = Channel::new(socket.into());
        let seat = loop {
            line.flush();
            wait(line.interest())?;
            line.fill()?;
            if let Some(FromConsole::Seat(seat)) = line.receive()? {
                break seat;
            }
        };
        *consoles.get_mut(seat).context("a pane has no seat")? = Some(line);
    }
    Ok(consoles.into_iter().flatten().collect())
}

fn tmux(arguments: &[&str]) -> Result<String> {
    let output = Command::new("tmux")
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .context("cannot run tmux")?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    let failure = || anyhow!("tmux {} failed: {}", arguments[0], text(&output.stderr));
    output.status.success().then(|| text(&output.stdout)).ok_or_else(failure)
}
