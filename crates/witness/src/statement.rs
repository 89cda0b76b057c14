//! What a waiting rank says, and what it is asked. Any change needs a new version in `line.rs`.

use serde::{Deserialize, Serialize};

use crate::{Peers, Process};

/// Asks a rank for a fresh statement. Only one that is inside a wait can answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Query {
    /// With its [`Balance`] towards these.
    Count(Peers),
    /// With all that helps a person.
    Describe,
}

/// One rank's account of itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    /// Who makes it.
    pub own: Process,
    /// Two statements with one stamp show that the program has not run in between.
    pub stamp: Stamp,
    /// Whether the waits are the whole story.
    pub state: State,
    /// One for each thread that is in one. The first is that of the thread that speaks.
    pub waits: Vec<Wait>,
    /// What the library's own work lacks, such as a nonblocking collective. Any of it may lead to a send.
    pub background: Vec<Need>,
    /// For some communicators, the [number](Gathering::number) of its next blocking collective.
    pub progress: Vec<(CommId, i32)>,
    /// Some of its transfers that have not ended, and how many there are.
    pub unfinished: (Vec<Message>, u64),
    /// The same of the messages that have come, and that no receive has matched.
    pub unreceived: (Vec<Message>, u64),
    /// Whether it answers a query.
    pub is_answer: bool,
    /// What [`Query::Count`] asks for.
    pub balance: Balance,
    /// The return addresses of the thread that speaks, innermost first, if it is to describe itself.
    pub callers: Vec<u64>,
    /// And its own `/proc/self/maps`, since an emulator's would show other addresses.
    pub maps: String,
    /// And the function, the file and the line of Python that it is in.
    pub script_line: Option<(String, String, u32)>,
}

impl Statement {
    /// Fills in `callers` and `maps`.
    #[inline(always)]
    pub fn add_own_stack(&mut self) {
        const MOST_CALLERS: usize = 128;
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let maps = String::from_utf8_lossy(&maps);
        self.maps = maps.split_inclusive('\n').filter(|it| it.contains('/')).collect();
        crate::stack::walk(&mut |frame| {
            self.callers.push(frame.address as u64);
            self.callers.len() < MOST_CALLERS
        });
    }
}

/// How many transfers have ended and waits have begun, and how often the program's other threads have run.
pub type Stamp = (u64, u64);

/// What may happen without any message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// The program may go on: it polls, has a thread that runs, or waits for something else.
    #[default]
    Free,
    /// Nothing.
    Blocked,
    /// It is in `MPI_Finalize`, so its program will send nothing more.
    Finished,
}

/// A call that has not returned.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// Such as `MPI_Recv`.
    pub call: String,
    /// Its return address, or 0.
    pub site: u64,
    /// What it lacks. With none, nothing is known.
    pub needs: Vec<Need>,
    /// Whether it takes all of them to end it. Otherwise any one may.
    pub needs_all: bool,
    /// The blocking collective that it is part of.
    pub gathering: Option<Gathering>,
}

/// Something that another process must do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    /// Those of whom any could do it. `None` says that it may happen by itself.
    pub from: Option<Peers>,
    /// Whether it takes that one's program. Otherwise its library's own work may do.
    pub takes_program: bool,
    /// The transfer or the probe, if it is one.
    pub message: Option<Message>,
}

/// One end of a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// What this rank does with it.
    pub verb: Verb,
    /// The other end, unless it is a wildcard.
    pub peer: Option<Process>,
    /// Unless it is a wildcard.
    pub tag: Option<i32>,
    /// Unless that has been freed.
    pub comm: Option<CommId>,
    /// Whose it is.
    pub traffic: Traffic,
    /// Its length, or the room for it.
    pub bytes: u64,
    /// The return address of the call that started it, or 0.
    pub site: u64,
}

/// What a rank does with a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Verb {
    Send,
    Receive,
    Probe,
}

/// Whose a message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Traffic {
    /// The program's own, whose tag it has chosen.
    Program,
    /// A collective's.
    Collective,
    /// That of a window, a file or the like.
    Library,
}

/// A communicator as all its members know it: its first member, and the context that this one receives in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CommId(pub Process, pub u32);

/// One blocking collective on an intracommunicator.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gathering {
    /// Where.
    pub comm: CommId,
    /// Who should make the call.
    pub members: Peers,
    /// It rises from call to call, and wraps at 2³¹.
    pub number: i32,
    /// Whether it cannot end before every member has begun it.
    pub needs_everyone: bool,
}

impl Gathering {
    /// Whether a member is known to have yet to begin it.
    pub fn is_ahead_of(&self, member: &Statement) -> bool {
        let next = member.progress.iter().find(|(comm, _)| *comm == self.comm);
        next.is_some_and(|&(_, next)| self.number.wrapping_sub(next) & i32::MAX < 1 << 30)
    }
}

/// How many envelopes and replies have gone to some peers, and come from them.
///
/// What waits to go counts as sent. Over a set of ranks the sums are equal only if nothing travels among them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Balance {
    pub sent: u64,
    pub received: u64,
}
