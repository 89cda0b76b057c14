//! The launcher's side: bytes from a rank in, replies and news out.

use std::collections::{HashMap, VecDeque};

use crate::JOB_NAME_PREFIX;
use crate::line::{Line, MAX_LINE_BYTES};

const MAX_KEY_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 1024;

/// MPICH 4.0.2 crashes on a longer value, whatever limit it was told. Without the mapping,
/// libraries find their neighbours through the store.
const MAX_MAPPING_BYTES: usize = 673;

/// MPICH stores about ten keys a rank; this many is a runaway loop.
const MAX_PUTS_PER_RANK: u32 = 4096;

/// What the ranks are told about their job.
#[derive(Debug, Clone)]
pub struct JobFacts {
    /// Tells this job from all others.
    pub id: u64,
    /// How many ranks each host runs; ranks are numbered host by host.
    pub ranks_per_host: Vec<u32>,
    /// The program number of each rank that this server serves.
    pub app_numbers: Vec<u32>,
}

/// What the server needs done on behalf of a rank.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// Send it this line.
    Reply(String),
    /// It has called `MPI_Init`.
    Joined,
    /// It waits for [`Server::handle_release`].
    EnteredBarrier,
    /// It has called `MPI_Finalize`. A script may go on to start another MPI program.
    Finalized,
    /// It wants the job ended.
    Abort {
        /// The code given to `MPI_Abort`.
        code: i32,
        /// Its explanation, possibly empty. Other libraries than muster's give none, and some of
        /// them run on after an abort until they are killed.
        reason: Option<String>,
    },
    /// It broke the protocol in this way, and is no longer listened to.
    Violation(String),
}

#[derive(Default)]
struct Conversation {
    app_number: u32,
    unparsed: Vec<u8>,
    put_count: u32,
    in_barrier: bool,
    /// A spawn request is a block of lines; these count the blocks of one request.
    spawn: Option<SpawnBlock>,
    broken: bool,
}

#[derive(Default)]
struct SpawnBlock {
    total: String,
    so_far: String,
}

/// Serves the ranks of one host, which it knows by their index on that host.
///
/// Gets are answered from this host's copy of the store. Puts reach other hosts at a barrier.
pub struct Server {
    job_name: String,
    size: u32,
    conversations: Vec<Conversation>,
    store: HashMap<String, String>,
    unshared: Vec<(String, String)>,
    actions: VecDeque<(usize, Action)>,
}

impl Server {
    /// A server whose store holds only the map of ranks to hosts.
    pub fn new(facts: &JobFacts) -> Server {
        let conversation = |&app_number| Conversation { app_number, ..Default::default() };
        let mapping = Some(process_mapping(&facts.ranks_per_host))
            .filter(|mapping| mapping.len() <= MAX_MAPPING_BYTES)
            .map(|mapping| ("PMI_process_mapping".to_owned(), mapping));
        Server {
            job_name: format!("{JOB_NAME_PREFIX}{:016x}", facts.id),
            size: facts.ranks_per_host.iter().sum(),
            conversations: facts.app_numbers.iter().map(conversation).collect(),
            store: mapping.into_iter().collect(),
            unshared: Vec::new(),
            actions: VecDeque::new(),
        }
    }

    /// The name that the ranks know their job by.
    pub fn job_name(&self) -> &str {
        &self.job_name
    }

    /// Takes whatever the rank at `index` sent, whole lines or not.
    pub fn handle_bytes(&mut self, index: usize, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let conversation = &mut self.conversations[index];
            if conversation.broken {
                return;
            }
            conversation.unparsed.extend_from_slice(piece);
            let outcome = if conversation.unparsed.len() > MAX_LINE_BYTES {
                Err(format!("a line of more than {MAX_LINE_BYTES} bytes"))
            } else if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut conversation.unparsed);
                self.handle_line(index, Line(&String::from_utf8_lossy(&line[..line.len() - 1])))
            } else {
                Ok(())
            };
            if let Err(violation) = outcome {
                self.conversations[index].broken = true;
                self.actions.push_back((index, Action::Violation(violation)));
            }
        }
    }

    /// The puts that other hosts have not been told of.
    pub fn take_unshared(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.unshared)
    }

    /// Learns the puts of other hosts.
    pub fn handle_shared(&mut self, entries: Vec<(String, String)>) {
        self.store.extend(entries);
    }

    /// Lets the ranks go on, now that every rank of the job has entered the barrier.
    pub fn handle_release(&mut self) {
        for index in 0..self.conversations.len() {
            if std::mem::take(&mut self.conversations[index].in_barrier) {
                self.reply(index, "barrier_out");
            }
        }
    }

    /// The next thing to do, and the index of the rank that it concerns.
    pub fn poll_action(&mut self) -> Option<(usize, Action)> {
        self.actions.pop_front()
    }

    fn reply(&mut self, index: usize, text: &str) {
        self.actions.push_back((index, Action::Reply(format!("cmd={text}\n"))));
    }

    fn handle_line(&mut self, index: usize, line: Line) -> Result<(), String> {
        let conversation = &mut self.conversations[index];
        if conversation.spawn.is_some() || line.0 == "mcmd=spawn" {
            self.refuse_spawn(index, line);
            return Ok(());
        }
        let malformed = || format!("{:?}", line.0.chars().take(80).collect::<String>());
        let required = |name| line.field(name).ok_or_else(malformed);
        let reply = match required("cmd")? {
            "init" => {
                let understood = required("pmi_version")? == "1";
                if understood {
                    self.actions.push_back((index, Action::Joined));
                }
                let code = if understood { 0 } else { -1 };
                format!("response_to_init pmi_version=1 pmi_subversion=1 rc={code}")
            }
            "get_maxes" => format!(
                "maxes kvsname_max=256 keylen_max={MAX_KEY_BYTES} vallen_max={MAX_VALUE_BYTES}"
            ),
            "get_appnum" => format!("appnum appnum={}", conversation.app_number),
            "get_my_kvsname" => format!("my_kvsname kvsname={}", self.job_name),
            "get_universe_size" => format!("universe_size size={}", self.size),
            "put" => self.put(index, required("key")?, required("value")?).to_owned(),
            "get" => match self.store.get(required("key")?) {
                Some(value) => format!("get_result rc=0 msg=success value={value}"),
                None => "get_result rc=-1 msg=key_not_found value=unknown".to_owned(),
            },
            "barrier_in" if conversation.in_barrier => return Err("a barrier twice".to_owned()),
            "barrier_in" => {
                conversation.in_barrier = true;
                self.actions.push_back((index, Action::EnteredBarrier));
                return Ok(());
            }
            "finalize" => {
                conversation.put_count = 0;
                self.actions.push_back((index, Action::Finalized));
                "finalize_ack".to_owned()
            }
            "abort" => {
                let code = line.field("exitcode").and_then(|code| code.parse().ok()).unwrap_or(1);
                self.actions.push_back((index, Action::Abort { code, reason: line.reason() }));
                return Ok(());
            }
            "publish_name" => "publish_result rc=1 msg=not_supported".to_owned(),
            "unpublish_name" => "unpublish_result rc=1 msg=not_supported".to_owned(),
            "lookup_name" => "lookup_result rc=1 msg=not_supported".to_owned(),
            _ => return Err(malformed()),
        };
        self.reply(index, &reply);
        Ok(())
    }

    fn put(&mut self, index: usize, key: &str, value: &str) -> &'static str {
        let put_count = &mut self.conversations[index].put_count;
        if key.len() > MAX_KEY_BYTES || value.len() > MAX_VALUE_BYTES {
            return "put_result rc=-1 msg=too_long";
        }
        if *put_count == MAX_PUTS_PER_RANK {
            return "put_result rc=-1 msg=too_many_keys";
        }
        *put_count += 1;
        self.store.insert(key.to_owned(), value.to_owned());
        self.unshared.push((key.to_owned(), value.to_owned()));
        "put_result rc=0 msg=success"
    }

    /// Reads a spawn request to its end, so that `MPI_Comm_spawn` fails and does not hang.
    fn refuse_spawn(&mut self, index: usize, line: Line) {
        let spawn = &mut self.conversations[index].spawn;
        let block = spawn.get_or_insert_default();
        if let Some(total) = line.0.strip_prefix("totspawns=") {
            block.total = total.to_owned();
        } else if let Some(so_far) = line.0.strip_prefix("spawnssofar=") {
            block.so_far = so_far.to_owned();
        } else if line.0 == "endcmd" && spawn.take().is_some_and(|last| last.so_far == last.total) {
            self.reply(index, "spawn_result rc=1");
        }
    }
}

/// `(vector,(first host,host count,ranks on each),...)`, which spares ranks a swap of host names.
fn process_mapping(ranks_per_host: &[u32]) -> String {
    let mut mapping = "(vector".to_owned();
    let mut first_host = 0;
    for run in ranks_per_host.chunk_by(|left, right| left == right) {
        mapping += &format!(",({first_host},{},{})", run.len(), run[0]);
        first_host += run.len();
    }
    mapping + ")"
}

#[cfg(test)]
mod tests;
