//! A process's membership of its job.

use crate::runtime::{Call, Runtime};
use crate::{Comm, Result, startup};
use muster_pmi::Client;
use muster_transport::{Arena, Endpoint, Peer};
use std::cell::RefCell;
use std::rc::Rc;

/// This rank's part in the job, from [`Self::init`] to [`Self::finalize`].
pub struct Universe {
    runtime: Rc<Runtime>,
    world: Comm,
    alone: Comm,
    launcher: RefCell<Option<Client>>,
}

impl Universe {
    /// Joins the job that started this process. A process that was started directly is a job of one rank.
    ///
    /// Call it before other threads use the environment, from which it removes the launcher's socket.
    pub fn init() -> Result<Self> {
        let Some(mut launcher) = Client::from_environment()? else {
            return Ok(Self::new(startup::stand_alone()?, Peer(0), None));
        };
        let endpoint = startup::join_job(&mut launcher)?;
        Ok(Self::new(endpoint, Peer(launcher.rank()), Some(launcher)))
    }

    /// Runs `body` as a job of `ranks` threads in this process, and returns what each rank returned.
    ///
    /// It is meant for tests and examples: a rank that fails leaves the others waiting for it.
    pub fn run_on_threads<T: Send>(
        ranks: u32,
        body: impl Fn(&Self) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let arena = Arena::create(ranks.max(1))?;
        let mappings = (0..ranks).map(|_| Ok(arena.try_clone()?)).collect::<Result<Vec<_>>>()?;
        let run_rank = |arena: Arena, own: Peer| {
            // SAFETY: the arena is new, and each thread takes another place.
            let universe = Self::new(unsafe { Endpoint::join(arena, own) }?, own, None);
            let value = body(&universe)?;
            universe.finalize().map(|()| value)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..)
                .zip(mappings)
                .map(|(rank, arena)| scope.spawn(move || run_rank(arena, Peer(rank))))
                .collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }

    fn new(endpoint: Endpoint, own: Peer, launcher: Option<Client>) -> Self {
        let size = endpoint.arena().endpoints();
        let runtime = Rc::new(Runtime::new(endpoint));
        let (world, alone) = (
            Comm::predefined(&runtime, Peer(0), size, own),
            Comm::predefined(&runtime, own, 1, own),
        );
        Self { runtime, world, alone, launcher: RefCell::new(launcher) }
    }

    /// All ranks of the job: `MPI_COMM_WORLD`.
    #[inline]
    pub fn world(&self) -> &Comm {
        &self.world
    }

    /// This rank by itself: `MPI_COMM_SELF`.
    #[inline]
    pub fn alone(&self) -> &Comm {
        &self.alone
    }

    /// Which program of `mpiexec a : b` this is, if the launcher says.
    pub fn app_number(&self) -> Result<Option<u32>> {
        Ok(self.launcher.borrow_mut().as_mut().map_or(Ok(None), Client::app_number)?)
    }

    /// How many ranks the job could usefully have, if the launcher says.
    pub fn universe_size(&self) -> Result<Option<u32>> {
        Ok(self.launcher.borrow_mut().as_mut().map_or(Ok(None), Client::universe_size)?)
    }

    /// Records the call that the program is making and its return address, for reports of what a rank waits for.
    #[inline(always)]
    pub fn enter(&self, name: &'static str, site: usize) {
        self.runtime.call.set(Call { name, site });
    }

    /// Moves messages until `is_ready`, which should ask only whether requests are complete.
    #[inline(always)]
    pub fn wait_until(&self, is_ready: impl FnMut() -> bool) {
        self.runtime.wait_until(is_ready);
    }

    /// Moves the messages that can move now, until `is_ready`. Returns whether it came to hold.
    #[inline(always)]
    pub fn poll(&self, is_ready: impl FnMut() -> bool) -> bool {
        self.runtime.poll(is_ready)
    }

    /// Takes in what has arrived and sends what is waiting, once, whether or not anything is awaited.
    pub fn advance(&self) {
        self.runtime.advance();
    }

    /// What this rank of the world last said that it waits for, if it is asleep in a wait.
    pub fn notice_of(&self, rank: u32) -> Option<String> {
        let engine = self.runtime.engine();
        let arena = engine.endpoint.arena();
        (rank < arena.endpoints()).then(|| String::from_utf8(arena.notice(Peer(rank))?).ok())?
    }

    /// Lets buffered sends hold this many bytes, [`crate::BUFFERED_OVERHEAD`] for each included.
    pub fn attach_buffer(&self, bytes: usize) -> Result<()> {
        self.runtime.attached.borrow_mut().attach(bytes)
    }

    /// Waits for all buffered messages to leave. Returns the size that was attached, if any was.
    pub fn detach_buffer(&self) -> Option<usize> {
        self.runtime.attached.borrow_mut().detach(&self.runtime)
    }

    /// Waits for every rank to get here, and leaves the job. Nothing may be sent or received after it.
    pub fn finalize(&self) -> Result<()> {
        // After the barrier, a sender that freed its requests would no longer be there to listen.
        self.runtime.wait_until(|| !self.runtime.engine().owes_replies());
        self.world.farewell()?;
        Ok(self.launcher.take().map_or(Ok(()), Client::finalize)?)
    }

    /// Ends the whole job with `code`. The launcher shows `message`, which may be empty.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        // SAFETY: a null stream flushes all. What the program has printed should precede the report.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        match self.launcher.borrow_mut().as_mut() {
            Some(launcher) => launcher.abort(code, message),
            None if message.is_empty() => eprintln!("error: the program aborted with code {code}"),
            None => eprintln!("error: {message}"),
        }
        // Only eight bits of a status survive, and a failure must not turn into success.
        let status = if code != 0 && code % 256 == 0 { 1 } else { code };
        // SAFETY: `_exit` has no preconditions. Exit handlers could call into MPI and wait for ever.
        unsafe { libc::_exit(status) }
    }
}
