//! The helper process, which keeps libpmix's threads and crashes out of the agent.
//!
//! Its standard input is the channel to the agent, and its standard output the offer's socket.

use std::convert::Infallible;
use std::fs::DirBuilder;
use std::io;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::sync::{Mutex, OnceLock};

use muster_wire::Channel;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, getpid, kill_process};

use crate::entrance::{Entrance, relay};
use crate::{Event, INSTALL_ADVICE, Job, Request, SYSTEM_LIBRARY, callbacks, library, locate};

/// The name by which the binary knows that it is to call [`run_helper`].
pub const HELPER_NAME: &str = "muster-pmix";

// libpmix's callbacks carry no pointer of ours, so what they need is global.
static AGENT: OnceLock<Mutex<Channel<Event, Request>>> = OnceLock::new();
static JOB: OnceLock<Job> = OnceLock::new();

/// Serves the agent that started this process, until that has gone.
pub fn run_helper() -> io::Result<Infallible> {
    let listener = TcpListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    listener.local_addr()?;
    // The kernel would call it "exe". The name is only a help to people.
    let _ = rustix::thread::set_name(c"muster-pmix");
    rustix::stdio::dup2_stdout(io::stderr())?;
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    AGENT.get_or_init(|| Mutex::new(Channel::new(socket)));

    if let Some(Request::Serve(job)) = next_request() {
        let job = JOB.get_or_init(|| job);
        std::thread::Builder::new().spawn(move || {
            let Err(sentence) = admit_ranks(listener, job);
            tell(&Event::Failed(sentence));
        })?;
        while let Some(Request::FenceDone(data)) = next_request() {
            callbacks::complete_fence(data);
        }
        // The agent or its keeper would, but both may have been killed.
        let _ = std::fs::remove_dir_all(&job.folder);
    }
    // Exit handlers would run under the feet of the library's threads.
    kill_process(getpid(), Signal::KILL)?;
    unreachable!("the process has been killed")
}

fn admit_ranks(listener: TcpListener, job: &Job) -> Result<Infallible, String> {
    // It is never closed, so that after a failure the ranks wait to be stopped and add no noise.
    let entrance = Entrance::new(listener, &job.namespace, job.local_ranks().len());
    let entrance = Box::leak(Box::new(entrance));
    let mut server = None;
    loop {
        let rank = entrance.next_rank().map_err(|error| error.to_string())?;
        let address = match server {
            Some(address) => address,
            None => match start_server(job) {
                Ok(address) => *server.insert(address),
                Err(what) => {
                    std::mem::forget(rank);
                    return Err(what);
                }
            },
        };
        relay(rank, address).map_err(|error| error.to_string())?;
    }
}

fn start_server(job: &Job) -> Result<std::net::SocketAddr, String> {
    let library = locate::load(&job.namespace).map_err(|error| {
        format!(
            "the program needs it to find its other ranks, but {SYSTEM_LIBRARY} does not load\n  \
             {error}\n  \
             {INSTALL_ADVICE}"
        )
    })?;
    let made = DirBuilder::new().mode(0o700).create(&job.folder);
    made.map_err(|error| format!("cannot make {}: {error}", job.folder.display()))?;
    library::serve(library, job)
}

pub(crate) fn job_size() -> usize {
    JOB.get().map_or(0, |job| job.size() as usize)
}

/// Sends `event` to the agent, and returns once it is in the socket.
pub(crate) fn tell(event: &Event) {
    let mut agent = AGENT.wait().lock().unwrap();
    agent.send(event);
    while agent.backlog_bytes() > 0 {
        wait_until(PollFlags::OUT);
        agent.flush();
    }
}

fn next_request() -> Option<Request> {
    loop {
        if let Some(request) = AGENT.wait().lock().unwrap().receive().ok()? {
            return Some(request);
        }
        wait_until(PollFlags::IN);
        AGENT.wait().lock().unwrap().fill().ok()?;
    }
}

fn wait_until(ready: PollFlags) {
    // After a failure the caller merely tries too early.
    let _ = retry_on_intr(|| poll(&mut [PollFd::new(&io::stdin(), ready)], None));
}
