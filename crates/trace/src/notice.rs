//! What a recorded process tells its agent besides events. On the socket each has its length before it.

use std::str::FromStr;

use crate::varint::{self, Damaged};

/// What is recorded of a job. Markers always are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mode {
    /// Every event is kept.
    pub traces: bool,
    /// Stacks are sampled, and events are summed.
    pub profiles: bool,
    /// Source files stay out of the file.
    pub withholds_source: bool,
    /// The calls are checked.
    pub checks: bool,
}

impl Mode {
    const WORDS: [&str; 4] = ["trace", "profile", "no-source", "check"];
}

impl std::fmt::Display for Mode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let words = [self.traces, self.profiles, self.withholds_source, self.checks]
            .into_iter()
            .zip(Mode::WORDS);
        formatter.write_str("markers")?;
        words.filter(|it| it.0).try_for_each(|(_, word)| write!(formatter, ",{word}"))
    }
}

impl FromStr for Mode {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Mode, Self::Err> {
        let [traces, profiles, withholds_source, checks] =
            Mode::WORDS.map(|word| text.split(',').any(|it| it == word));
        Ok(Mode { traces, profiles, withholds_source, checks })
    }
}

/// What a ring holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaneKind {
    /// Events of MPI's calls and of regions.
    Calls,
    /// Events of the routines that were built with `-finstrument-functions`.
    Routines,
    /// Stacks, in little-endian words of 64 bits: the number of frames, how many periods it stands for,
    /// one more than the site of the open call, and then the addresses, innermost first.
    Samples,
    /// A checked process's steps, which may be cut anywhere.
    Steps,
}

/// A group's ranks, in order.
pub type Members = Vec<Run>;

/// Ranks of one job that are evenly spaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Run {
    /// [`Run::OWN_JOB`], [`Run::UNKNOWN_JOB`], or a key of [`Notice::JobKey`].
    pub job: u64,
    pub first: u32,
    pub count: u32,
    pub stride: i32,
}

impl Run {
    /// That of the process which speaks.
    pub const OWN_JOB: u64 = 0;
    /// Another, which its MPI library cannot name.
    pub const UNKNOWN_JOB: u64 = 1;

    /// The members for these jobs and ranks.
    pub fn gather(ranks: impl IntoIterator<Item = (u64, u32)>) -> Members {
        let mut runs = Members::new();
        for (job, rank) in ranks {
            match runs.last_mut().filter(|run| run.job == job) {
                Some(run) if run.count == 1 => {
                    (run.count, run.stride) = (2, rank.wrapping_sub(run.first) as i32)
                }
                Some(run) if run.rank(run.count) == rank => run.count += 1,
                _ => runs.push(Run { job, first: rank, count: 1, stride: 1 }),
            }
        }
        runs
    }

    /// The one at that position.
    pub fn rank(&self, position: u32) -> u32 {
        self.first.wrapping_add(position.wrapping_mul(self.stride as u32))
    }
}

/// Where an interpreter says that it is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// Sites and communicators are numbered from 0, in the order of their notices.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Notice {
    /// It is the first.
    Hello {
        rank: u32,
    },
    /// A ring's file comes with it. The first thread is 0.
    Lane {
        kind: LaneKind,
        thread: u32,
    },
    /// A ring is filling, or has ended.
    Wake,
    /// The lines of `/proc/self/maps` that have a name.
    Mappings(String),
    /// A function of MPI's and where it is called, a region, or with no name a routine. An address of 0 is none.
    Site {
        name: String,
        address: u64,
        source: Option<SourceLine>,
    },
    /// Only an intercommunicator has `remote` members.
    Communicator {
        local: Members,
        remote: Members,
    },
    /// What other jobs' processes call this one's job.
    JobKey(u64),
    Marker {
        time_ns: u64,
        light: i32,
        colour: i32,
        text: String,
    },
}

impl Notice {
    /// With its length.
    pub fn encode(&self) -> Vec<u8> {
        let runs = |members: &Members| {
            let numbers =
                |it: &Run| [it.job, it.first.into(), it.count.into(), it.stride as u32 as u64];
            Vec::from_iter(
                [members.len() as u64].into_iter().chain(members.iter().flat_map(numbers)),
            )
        };
        let (numbers, texts): (Vec<u64>, Vec<&str>) = match self {
            Notice::Hello { rank } => (vec![0, (*rank).into()], vec![]),
            Notice::Lane { kind, thread } => (vec![1, *kind as u64, (*thread).into()], vec![]),
            Notice::Wake => (vec![2], vec![]),
            Notice::Mappings(text) => (vec![3], vec![text]),
            Notice::Site { name, address, source: None } => (vec![4, *address], vec![name]),
            Notice::Site { name, source: Some(it), .. } => {
                (vec![5, it.line.into()], vec![name, &it.function, &it.file])
            }
            Notice::Communicator { local, remote } => {
                ([vec![6], runs(local), runs(remote)].concat(), vec![])
            }
            Notice::JobKey(key) => (vec![7, *key], vec![]),
            Notice::Marker { time_ns, light, colour, text } => {
                (vec![8, *time_ns, *light as u64, *colour as u64], vec![text])
            }
        };
        let (mut body, mut bytes) = (Vec::new(), Vec::new());
        numbers.into_iter().for_each(|number| varint::put(&mut body, number));
        texts.into_iter().for_each(|text| varint::put_bytes(&mut body, text.as_bytes()));
        varint::put_bytes(&mut bytes, &body);
        bytes
    }

    /// Takes one from the front of `bytes`, if all of it is there.
    pub fn decode(bytes: &mut &[u8]) -> Option<Result<Notice, Damaged>> {
        let mut rest = *bytes;
        let body = varint::take_bytes(&mut rest).ok()?;
        *bytes = rest;
        Some(Fields(body).notice())
    }
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn number(&mut self) -> Result<u64, Damaged> {
        varint::take(&mut self.0)
    }

    fn text(&mut self) -> Result<String, Damaged> {
        Ok(String::from_utf8_lossy(varint::take_bytes(&mut self.0)?).into_owned())
    }

    fn members(&mut self) -> Result<Members, Damaged> {
        let run = |it: &mut Self| {
            let (job, first, count) = (it.number()?, it.number()? as u32, it.number()? as u32);
            Ok(Run { job, first, count, stride: it.number()? as i32 })
        };
        (0..self.number()?).map(|_| run(self)).collect()
    }

    fn notice(&mut self) -> Result<Notice, Damaged> {
        const LANES: [LaneKind; 4] =
            [LaneKind::Calls, LaneKind::Routines, LaneKind::Samples, LaneKind::Steps];
        Ok(match self.number()? {
            0 => Notice::Hello { rank: self.number()? as u32 },
            1 => Notice::Lane {
                kind: *LANES.get(self.number()? as usize).ok_or(Damaged)?,
                thread: self.number()? as u32,
            },
            2 => Notice::Wake,
            3 => Notice::Mappings(self.text()?),
            4 => Notice::Site { address: self.number()?, name: self.text()?, source: None },
            5 => {
                let (line, name) = (self.number()? as u32, self.text()?);
                let source = SourceLine { function: self.text()?, file: self.text()?, line };
                Notice::Site { name, address: 0, source: Some(source) }
            }
            6 => Notice::Communicator { local: self.members()?, remote: self.members()? },
            7 => Notice::JobKey(self.number()?),
            8 => Notice::Marker {
                time_ns: self.number()?,
                light: self.number()? as i32,
                colour: self.number()? as i32,
                text: self.text()?,
            },
            _ => return Err(Damaged),
        })
    }
}
