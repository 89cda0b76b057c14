//! The messages. Any change needs a new [`VERSION`](crate::VERSION), and one of `wire`.
#![allow(missing_docs)]

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::{Code, Tid};

/// A group's or a mailbox's name, which need not be text.
pub type Name = Vec<u8>;

/// A rank of the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub job: u32,
    pub rank: u32,
}

/// The version, and the rank that the caller is, or is a descendant of. Its form never changes.
pub type Opening = (u32, u32);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// It is the first. The card lets the tasks of its host call.
    Enrol {
        card: String,
        process: i32,
    },
    /// And this one those of other hosts.
    Listen(String),
    /// For one that cannot be called yet, the answer waits a moment, or until it can if the caller is patient.
    Locate {
        tid: Tid,
        is_patient: bool,
    },
    /// Pass this on, unless the task can be called by now.
    Forward(Tid, Letter),
    /// So many bytes of letters have been read. It has no answer.
    Taken(u64),
    Spawn(Box<Spawning>),
    Siblings,
    Hosts,
    /// Those of a host, one task, or with 0 all.
    Tasks(Tid),
    Signal(Tid, i32),
    /// The same with no answer, from a signal's handler that cannot wait for one.
    Prod(Tid, i32),
    Notify {
        kind: Event,
        sink: Sink,
        tids: Vec<Tid>,
        cancels: bool,
    },
    /// So many times, or for ever if the count is negative.
    NotifyOfNewHosts(Sink, i32),
    /// Where the caller's own output goes from now on.
    Redirect(Option<Sink>),
    /// The run is to print what the caller has been catching.
    StopCatching,
    AddHosts(Vec<String>),
    DeleteHosts(Vec<String>),
    ReadClock(Tid),
    Halt,
    NewContext,
    FreeContext(i32),
    Group(Name, GroupRequest),
    Mailbox(MailboxRequest),
    StartAdministrator(Administration),
    Record,
}

impl Request {
    /// Whether it waits for other tasks to make it too.
    pub fn is_meeting(&self) -> bool {
        matches!(self, Request::Group(_, GroupRequest::Barrier(..) | GroupRequest::Freeze(_)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Word {
    Answer(Result<Answer, Code>),
    /// The answer to a request that [`Request::is_meeting`]. A message's handler may ask other things meanwhile.
    Release(Result<Answer, Code>),
    Letter(Letter),
    /// The task of this [`Address::name`] has ended. Only those hear it who have located it, or been located.
    Gone(u64),
    /// The machine now has other hosts, so send [`Request::Listen`].
    Listen,
    /// The answer to that, which may come amid another request.
    Listening,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Number(i32),
    /// Tids, or for those that have failed codes.
    Numbers(Vec<i32>),
    Enrolled(Enrolment),
    Located(Address),
    /// The task cannot be called yet.
    NotYet(Rank),
    Hosts(Vec<HostInfo>),
    Tasks(Vec<TaskInfo>),
    /// Microseconds since 1970.
    Clock(i64),
    /// Those who have met at a barrier, in rising order.
    Met(Vec<Rank>),
    Letter(Letter),
    Entries(Vec<(Name, Vec<EntryInfo>)>),
    /// What leads a recorder to the agent, which fills it in.
    Recorder(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enrolment {
    pub tid: Tid,
    pub name: u64,
    pub rank: Rank,
    /// Or the code that `pvm_parent` gives.
    pub parent: i32,
    pub context: i32,
    pub output: Option<Sink>,
    pub must_listen: bool,
    /// Whether it is the rank's own process, as the agent finds.
    pub is_rank: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// Its low half is the tid. Tids come round again, and names never do.
    pub name: u64,
    pub rank: Rank,
    pub card: String,
    /// Its host, if that is not the caller's.
    pub far_host: Option<String>,
}

/// A message that goes through the controller.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Letter {
    pub from: Tid,
    /// Unless it is the machine's own.
    pub rank: Option<Rank>,
    pub tag: i32,
    pub context: i32,
    pub wait_id: i32,
    /// [`XDR`](crate::XDR), or the [`signature`](crate::signature) of raw data.
    pub encoding: u32,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl Letter {
    /// About how much memory it takes.
    pub fn weight(&self) -> u64 {
        self.body.len() as u64 + 64
    }
}

/// Where the machine's own letters go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sink {
    pub tid: Tid,
    pub tag: i32,
    pub context: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    TaskExit,
    HostDelete,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spawning {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub count: u32,
    pub choice: Choice,
    /// Whether the tasks go to all hosts but those chosen.
    pub is_complement: bool,
    pub hides_parent: bool,
    pub context: i32,
    pub output: Option<Sink>,
    pub variables: Vec<(OsString, OsString)>,
    /// The caller's working folder, the tasks' if that is another, and the one that holds the caller's file.
    pub caller_folder: OsString,
    pub folder: Option<String>,
    pub beside: OsString,
}

/// What `pg_startadmin` asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Administration {
    /// Empty for the usual one.
    pub file: OsString,
    pub limit: u32,
    /// The caller's program and arguments.
    pub command: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Choice {
    Any,
    Host(String),
    Architecture(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostInfo {
    pub tid: Tid,
    pub name: String,
    /// What it calls itself.
    pub own_name: String,
    pub architecture: String,
    pub signature: u32,
}

impl HostInfo {
    /// Whether a program may mean it by `name`: either of its names, with or without the user and the domain.
    pub fn is_called(&self, name: &str) -> bool {
        let short = |it: &str| {
            it.split('.').next().filter(|_| it.parse::<std::net::IpAddr>().is_err()).map(str::len)
        };
        let is_start = |start: &str, of: &str| {
            short(of).is_some_and(|length| of[..length].eq_ignore_ascii_case(start))
        };
        let bare = |it: &'_ str| it.rsplit('@').next().unwrap_or_default().to_owned();
        let (name, known) = (bare(name), [bare(&self.name), bare(&self.own_name)]);
        known
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&name) || is_start(it, &name) || is_start(&name, it))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskInfo {
    pub tid: Tid,
    pub parent: Tid,
    pub is_spawned: bool,
    /// As its parent named it.
    pub program: OsString,
    /// 0 until it has enrolled.
    pub process: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupRequest {
    Join,
    Leave,
    Size,
    TidOf(i32),
    InstanceOf(Tid),
    /// By their instances, with 0 for one that is free.
    Members,
    /// A count of -1 is the group's size. The flag asks for [`Answer::Met`].
    Barrier(i32, bool),
    /// It is answered with the members.
    Freeze(i32),
}

/// The flags are PVM's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum MailboxRequest {
    /// With a `free_index`, it goes there or nowhere.
    Put {
        name: Name,
        flags: i32,
        free_index: Option<i32>,
        letter: Letter,
    },
    Get {
        name: Name,
        index: i32,
        flags: i32,
    },
    Delete {
        name: Name,
        index: i32,
    },
    List,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryInfo {
    pub index: i32,
    pub owner: Tid,
    pub flags: i32,
}

/// The flags of mailboxes.
pub mod mailbox {
    pub const PERSISTENT: i32 = 1;
    pub const MULTI_INSTANCE: i32 = 2;
    pub const OVERWRITABLE: i32 = 4;
    pub const FIRST_AVAILABLE: i32 = 8;
    pub const READ_AND_DELETE: i32 = 16;
    pub const WAIT: i32 = 32;
    /// The bits from here up are an index.
    pub const INDEX_SHIFT: u32 = 10;
}

/// What stands in the place of a length, in a letter about a task's output.
pub mod output {
    pub const END: i32 = 0;
    pub const SPAWNED: i32 = -1;
    pub const BEGIN: i32 = -2;
}
