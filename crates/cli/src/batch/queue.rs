//! The queue that a command works on.

use std::time::{Duration, Instant};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
pub use muster_batch::{Change, Explanation, Filter};
use muster_batch::{Rejection, Submission, TaskId, TaskView};
use muster_pool::{Connection, Error, Pool};
use muster_sched::{Answer, Ask};

/// How long a question that has been put is put again, while the manager is away.
const RETRY_TIME: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// What takes batch jobs.
pub trait Queue {
    /// Gives the job's number, or 0 if it was only to be checked.
    fn submit(
        &mut self,
        submission: &Submission,
        only_check: bool,
    ) -> Result<Result<u64, Rejection>>;
    fn list(&mut self, filter: &Filter) -> Result<Vec<TaskView>>;
    /// Returns when all that `id` covers has ended, or if it covers nothing.
    fn wait(&mut self, id: TaskId) -> Result<()>;
    fn change(&mut self, id: TaskId, change: Change) -> Result<()>;
    /// Only its owner and the administrators get it.
    fn submission(&mut self, job: u64) -> Result<Submission>;
    fn why(&mut self, id: TaskId) -> Result<Explanation>;
    /// The pool whose queue it is, if it is a pool's.
    fn pool(&self) -> Option<&Pool> {
        None
    }
}

/// A pool's.
pub struct PoolQueue {
    pub pool: Pool,
    line: Option<Connection>,
}

impl PoolQueue {
    pub fn new(pool: Pool) -> PoolQueue {
        PoolQueue { pool, line: None }
    }

    /// Calls the manager at once.
    pub fn connected(pool: Pool) -> Result<PoolQueue, Error> {
        Ok(PoolQueue { line: Some(pool.connect_to_manager()?), pool })
    }

    /// Asks once, and gives what `pick` makes of the answer.
    fn ask<Value>(
        &mut self,
        ask: &Ask,
        pick: impl Fn(Answer) -> Option<Value>,
    ) -> Result<Value, Error> {
        let mut line = self.line.take().map_or_else(|| self.pool.connect_to_manager(), Ok)?;
        let answer = line.ask(ask);
        let value = answer.and_then(|answer| pick(answer).ok_or_else(|| line.unexpected()));
        self.line = Some(line).filter(|_| !matches!(value, Err(Error::Unreachable(_))));
        value
    }

    /// The same, for a question that does no harm twice. If the manager goes before it has answered,
    /// it is asked again for this long, or for as long as the pool is up.
    fn insist<Value>(
        &mut self,
        ask: &Ask,
        patience: Option<Duration>,
        pick: impl Fn(Answer) -> Option<Value>,
    ) -> Result<Value, Error> {
        if self.line.is_none() && patience.is_some() {
            self.line = Some(self.pool.connect_to_manager()?);
        }
        let mut lost_at = None;
        loop {
            match self.ask(ask, &pick) {
                Err(error @ Error::Unreachable(_)) => {
                    let absence = lost_at.get_or_insert_with(Instant::now).elapsed();
                    let pool = Pool::at(self.pool.home.clone())?;
                    self.pool =
                        pool.filter(|_| patience.is_none_or(|it| absence < it)).ok_or(error)?;
                    std::thread::sleep(RETRY_PAUSE.max(absence / 10).min(RETRY_PAUSE * 20));
                }
                outcome => return outcome,
            }
        }
    }

    /// Stores the next piece of the archive of the job that will have `token`.
    pub fn deposit(&mut self, token: u64, offset: u64, piece: &[u8]) -> Result<(), Error> {
        let ask = Ask::Deposit { token, offset, piece: BASE64_STANDARD.encode(piece) };
        self.insist(&ask, Some(RETRY_TIME), |answer| matches!(answer, Answer::Done).then_some(()))
    }

    /// A piece of a job's archive. It waits for a manager that is away.
    pub fn archive(&mut self, job: u64, offset: u64) -> Result<Vec<u8>, Error> {
        self.insist(&Ask::Archive { job, offset }, None, |answer| match answer {
            Answer::Piece(text) => BASE64_STANDARD.decode(text).ok(),
            _ => None,
        })
    }

    fn tasks(
        &mut self,
        filter: &Filter,
        patience: Option<Duration>,
    ) -> Result<Vec<TaskView>, Error> {
        let pick = |answer| if let Answer::Tasks(views) = answer { Some(views) } else { None };
        self.insist(&Ask::Tasks(filter.clone()), patience, pick)
    }
}

impl Queue for PoolQueue {
    fn pool(&self) -> Option<&Pool> {
        Some(&self.pool)
    }

    fn submit(
        &mut self,
        submission: &Submission,
        only_check: bool,
    ) -> Result<Result<u64, Rejection>> {
        let staging = submission.payload.staging.as_ref();
        let token = staging.map_or_else(muster_seal::random_number, |it| it.token);
        let submission = Box::new(submission.clone());
        let pick = |answer| match answer {
            Answer::Submitted(number) => Some(Ok(number)),
            Answer::Rejected(rejection) => Some(Err(rejection)),
            _ => None,
        };
        Ok(self.insist(&Ask::Submit { submission, token, only_check }, Some(RETRY_TIME), pick)?)
    }

    fn list(&mut self, filter: &Filter) -> Result<Vec<TaskView>> {
        Ok(self.tasks(filter, Some(RETRY_TIME))?)
    }

    fn wait(&mut self, id: TaskId) -> Result<()> {
        loop {
            self.insist(&Ask::Await(id), None, |answer| {
                matches!(answer, Answer::Done).then_some(())
            })?;
            if self
                .tasks(&Filter { ids: vec![id], live: true, ..Filter::default() }, None)?
                .is_empty()
            {
                return Ok(());
            }
        }
    }

    fn change(&mut self, id: TaskId, change: Change) -> Result<()> {
        Ok(self.ask(&Ask::Change { id, change }, |answer| {
            matches!(answer, Answer::Done).then_some(())
        })?)
    }

    fn submission(&mut self, job: u64) -> Result<Submission> {
        let pick = |answer| if let Answer::Submission(it) = answer { Some(*it) } else { None };
        Ok(self.insist(&Ask::Submission(job), Some(RETRY_TIME), pick)?)
    }

    fn why(&mut self, id: TaskId) -> Result<Explanation> {
        let pick = |answer| if let Answer::Why(it) = answer { Some(it) } else { None };
        Ok(self.insist(&Ask::Why(id), Some(RETRY_TIME), pick)?)
    }
}
