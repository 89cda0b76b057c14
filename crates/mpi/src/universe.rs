//! A process's membership of its job.

use crate::engine::{Observer, Stage, Transfer};
use crate::runtime::{Call, Runtime};
use crate::startup::{self, Membership, Threads};
use crate::testimony::Awaited;
use crate::{Comm, Group, Jobs, Promise, Rank, Request, Result, SendBuffer, turns};
use muster_pmi::Client;
use muster_transport::{Endpoint, Peer, Settings};
use std::rc::Rc;

/// This rank's part in the job, from [`Self::init`] to [`Self::finalize`].
pub struct Universe {
    runtime: Rc<Runtime>,
    world: Comm,
    alone: Comm,
    send_buffer: SendBuffer,
    launcher: Rc<Membership>,
    jobs: Jobs,
}

impl Universe {
    /// How many ranks the job has that [`Self::init`] would join.
    pub fn expected_size() -> usize {
        Client::announced_size().unwrap_or(1) as usize
    }

    /// Joins the job that started this process. A process that was started directly is a job of one rank.
    ///
    /// Call it before other threads use the environment, from which it removes the launcher's socket.
    pub fn init() -> Result<Self> {
        muster_witness::crash::catch();
        let (endpoint, launcher) = match Client::from_environment()? {
            Some(launcher) => startup::join_job(launcher)?,
            None => startup::stand_alone()?,
        };
        let universe = Self::new(endpoint, launcher);
        let has_agent = universe.launcher.client().as_ref().is_some_and(Client::is_ours);
        universe.runtime.testimony.has_agent.set(has_agent);
        universe.world.learn_formats()?;
        universe.jobs.meet_parent(&universe.world)?;
        Ok(universe)
    }

    /// Runs `body` as a job of `ranks` threads in this process, and returns what each rank returned.
    ///
    /// It is meant for tests and examples: a rank that fails leaves the others waiting for it.
    pub fn run_on_threads<T: Send>(
        ranks: u32,
        body: impl Fn(&Self) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        Self::run_on_hosts(&vec![0; ranks as usize], body)
    }

    /// [`Self::run_on_threads`] with a pretended host for each rank. Between those, messages go over
    /// TCP on loopback.
    pub fn run_on_hosts<T: Send>(
        hosts: &[u32],
        body: impl Fn(&Self) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let launcher = Threads::new(hosts.len());
        let run_rank = |own: Peer| {
            let settings = Settings::on_loopback();
            // SAFETY: the job is new, and each thread is another rank.
            let endpoint = unsafe {
                Endpoint::join(
                    Rc::new(launcher.clone()),
                    own,
                    hosts.to_vec(),
                    settings,
                    startup::FORMATS,
                )
            }?;
            let universe = Self::new(endpoint, Rc::default());
            let value = body(&universe)?;
            universe.finalize().map(|()| value)
        };
        std::thread::scope(|scope| {
            let ranks = (0..hosts.len() as u32).map(Peer);
            let threads: Vec<_> = ranks.map(|own| scope.spawn(move || run_rank(own))).collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }

    fn new(endpoint: Endpoint, launcher: Rc<Membership>) -> Self {
        let (own, size) = (endpoint.roster().own(), endpoint.roster().size());
        let runtime = Rc::new(Runtime::new(endpoint));
        let (world, alone) = (
            Comm::predefined(&runtime, Peer(0), size, own),
            Comm::predefined(&runtime, own, 1, own),
        );
        let jobs = Jobs::new(runtime.clone(), launcher.clone());
        Self { jobs, send_buffer: SendBuffer::common(&runtime), runtime, world, alone, launcher }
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

    /// The means to start, find and join other jobs.
    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// For a member of `group`, a number that its job has in every other, and its rank in that job.
    pub fn origin_of(&self, group: &Group, rank: usize) -> Option<(u64, u32)> {
        let (roster, peer) =
            (&self.runtime.roster, (rank < group.len()).then(|| group.peer(rank))?);
        Some((roster.job_of(peer), roster.rank_of(peer)))
    }

    /// Which program of `mpiexec a : b` this is, if the launcher says.
    pub fn app_number(&self) -> Result<Option<u32>> {
        Ok(self.launcher.client().as_mut().map_or(Ok(None), Client::app_number)?)
    }

    /// How many ranks the job could usefully have, if the launcher says.
    pub fn universe_size(&self) -> Result<Option<u32>> {
        Ok(self.launcher.client().as_mut().map_or(Ok(None), Client::universe_size)?)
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

    /// A request whose work the caller does.
    pub fn promise(&self) -> (Request, Promise) {
        Request::promised(Promise::new(&self.runtime, Awaited::Program))
    }

    /// Lets the library start a thread when it needs one. With `at_once`, turns are taken from now on.
    ///
    /// # Safety
    /// Whenever [`turns::are_taken`], this universe and all that comes from it must be used only in a
    /// turn. That can come to hold during any call, which then returns with its turn taken. The
    /// universe must be the process's only one, and never be dropped.
    pub unsafe fn share(&self, at_once: bool) {
        self.runtime.company.is_guarded.set(true);
        if at_once {
            self.runtime.testimony.has_threads.set(true);
            turns::begin();
        }
    }

    /// Ends this thread's turn, and returns whether it had one.
    pub fn end_turn(&self) -> bool {
        self.runtime.end_turn()
    }

    /// This rank's traffic and queues.
    pub fn gauges(&self) -> crate::Gauges {
        self.runtime.engine().gauges()
    }

    /// The allowance for buffered sends on communicators that have none of their own attached.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.send_buffer
    }

    /// One more such allowance, which serves while no earlier one is attached.
    pub fn spare_send_buffer(&self) -> SendBuffer {
        SendBuffer::common(&self.runtime)
    }

    /// A communicator of `group`, for its members, which all give the same `purpose`. Collective over those.
    pub fn comm_of(&self, group: &Group, purpose: &[u8]) -> Result<Option<Comm>> {
        Comm::of_group(&self.runtime, group, purpose)
    }

    /// An intercommunicator of two groups, each with its leader. Collective over both, which give the same `purpose`.
    pub fn comm_between(
        &self,
        local: (&Group, Rank),
        remote: (&Group, Rank),
        purpose: &[u8],
    ) -> Result<Option<Comm>> {
        Comm::between_groups(&self.runtime, local, remote, purpose)
    }

    /// Whether ranks can still reach each other after [`Self::finalize`], as those that share memory can.
    pub fn outlasts_finalize(&self) -> bool {
        self.runtime.roster.is_one_island()
    }

    /// Lets go of the buffers of the requests that were freed, but for receives with no message yet.
    /// A send is copied and not waited for, since its receiver may first need something else of this rank.
    pub fn release_buffers(&self) {
        let runtime = &self.runtime;
        runtime.engine().copy_abandoned_sends();
        let is_filling =
            |it: &Transfer| it.observer == Observer::Nobody && it.stage == Stage::Filling;
        runtime.wait_until(|| !runtime.engine().unfinished().any(is_filling));
    }

    /// Waits for every rank to get here, and leaves the job. Nothing may be sent or received after it.
    pub fn finalize(&self) -> Result<()> {
        self.runtime.testimony.is_finished.set(true);
        // After the barrier, a sender that freed its requests would no longer be there to listen.
        self.runtime.wait_until(|| !self.runtime.engine().owes_replies());
        // Nor would a rank be there to take a call for a message that it never receives.
        self.runtime.wait_until(|| !self.runtime.engine().endpoint.has_unsent());
        self.jobs.finish();
        self.world.farewell()?;
        self.runtime.close();
        Ok(self.launcher.client().take().map_or(Ok(()), Client::finalize)?)
    }

    /// Ends the whole job with `code`. The launcher shows `message`, which may be empty.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        self.launcher.end_job(code, message)
    }
}
