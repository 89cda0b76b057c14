//! `--map-by`, `--rank-by`, `--bind-to`, and the older flags that stand for them.

use muster_job::{Binding, MAX_RANKS};

use crate::words::Words;

/// Names for the parts of a host. Which core of its host a rank gets is for the binding to decide.
const WITHIN_CORE: [&str; 4] = ["core", "hwthread", "l1cache", "l2cache"];
const WITHIN_SOCKET: [&str; 4] = ["socket", "package", "numa", "l3cache"];

/// An order in which hosts get ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    /// Each host's slots are filled before the next host's.
    BySlot,
    /// Each host gets one in turn.
    ByNode,
    /// MPICH's and LAM's: the list is followed as written, again and again.
    InRounds,
}

#[derive(Debug, Default)]
pub struct Mapping {
    /// What decides how many ranks each host gets.
    pub spread: Option<Spread>,
    /// What numbers them, if that is something else.
    pub numbering: Option<Spread>,
    /// Whether the hosts came with one of MPICH's flags, which makes rounds the default.
    pub is_mpichs: bool,
    pub per_host: Option<u32>,
    /// Whether `per_host` is the most that a host may get, whatever `--oversubscribe` says.
    pub limits_each_host: bool,
    /// Whether ranks may outnumber the slots, if that is said.
    pub crowds: Option<bool>,
    pub skips_this_machine: bool,
    pub cores_per_rank: Option<u32>,
    binding: Option<Binding>,
}

impl Mapping {
    /// Takes `flag` and its value, if it is one of these.
    pub fn read_flag(&mut self, flag: &str, words: &mut Words) -> Result<bool, String> {
        match flag {
            "map-by" => words.read(|policy| self.map_by(policy))?,
            "rank-by" => self.numbering = Some(words.read(parse_numbering)?),
            "bind-to" => self.binding = Some(words.read(parse_binding)?),
            "bynode" => self.spread = Some(Spread::ByNode),
            "byslot" | "bycore" | "bysocket" => self.spread = Some(Spread::BySlot),
            "bind-to-core" => self.binding = Some(Binding::Core),
            "bind-to-socket" => self.binding = Some(Binding::Socket),
            "bind-to-none" => self.binding = Some(Binding::None),
            "ppn" | "perhost" | "grr" | "rr" => {
                self.set_per_host(if flag == "rr" { 1 } else { words.read(parse_count)? })?;
                self.is_mpichs = true;
            }
            "npernode" | "N" => self.limit_per_host(words.read(parse_count)?)?,
            "pernode" => self.limit_per_host(1)?,
            "cpus-per-proc" | "cpus-per-rank" => {
                self.cores_per_rank = Some(words.read(parse_count)?)
            }
            "oversubscribe" => self.crowds = Some(true),
            "nooversubscribe" => self.crowds = Some(false),
            "nolocal" | "skip-launch-node" => self.skips_this_machine = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads a policy such as `node`, `ppr:2:node:PE=4` or `:OVERSUBSCRIBE`.
    pub fn map_by(&mut self, policy: &str) -> Result<(), String> {
        let policy = policy.to_ascii_lowercase();
        let mut fields = policy.split([':', ',']);
        match fields.next().unwrap_or_default() {
            "" => {}
            "node" => self.spread = Some(Spread::ByNode),
            "seq" => self.spread = Some(Spread::InRounds),
            "ppr" => match (fields.next().map(parse_count), fields.next()) {
                (Some(Ok(count)), Some("node")) => self.limit_per_host(count)?,
                _ => return Err("muster counts ranks by the host, so write ppr:N:node".to_owned()),
            },
            unit if is_within_host(unit) => self.spread = Some(Spread::BySlot),
            _ => return Err("expected slot, core, socket, node, seq or ppr:N:node".to_owned()),
        }
        for modifier in fields {
            match (modifier, modifier.strip_prefix("pe=")) {
                (_, Some(count)) => self.cores_per_rank = Some(parse_count(count)?),
                ("oversubscribe", _) => self.crowds = Some(true),
                ("nooversubscribe", _) => self.crowds = Some(false),
                ("nolocal", _) => self.skips_this_machine = true,
                ("hwtcpus" | "corecpus", _) => {}
                _ => {
                    return Err(format!(
                        "muster has no :{modifier}; it knows :PE=N and :OVERSUBSCRIBE"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Whether a host takes no more ranks than fit.
    pub fn is_strict(&self) -> bool {
        self.crowds == Some(false) || self.limits_each_host
    }

    pub fn binding(&self) -> Result<Binding, String> {
        match (self.binding, self.cores_per_rank) {
            (binding, None) => Ok(binding.unwrap_or_default()),
            (None | Some(Binding::Core | Binding::Auto), Some(count)) => Ok(Binding::Cores(count)),
            _ => Err("a number of cores for each rank goes only with --bind-to core".to_owned()),
        }
    }

    fn set_per_host(&mut self, count: u32) -> Result<(), String> {
        match self.per_host.replace(count) {
            Some(earlier) if earlier != count => Err(
                "the number of ranks on each host is for the whole job, and cannot have two values"
                    .into(),
            ),
            _ => Ok(()),
        }
    }

    fn limit_per_host(&mut self, count: u32) -> Result<(), String> {
        self.limits_each_host = true;
        self.set_per_host(count)
    }
}

fn is_within_host(unit: &str) -> bool {
    unit == "slot" || WITHIN_CORE.contains(&unit) || WITHIN_SOCKET.contains(&unit)
}

pub fn parse_count(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_RANKS}"))
}

fn parse_numbering(text: &str) -> Result<Spread, &'static str> {
    match &*text.to_ascii_lowercase() {
        "node" => Ok(Spread::ByNode),
        unit if unit == "fill" || is_within_host(unit) => Ok(Spread::BySlot),
        _ => Err("expected slot, core, socket, fill or node"),
    }
}

fn parse_binding(text: &str) -> Result<Binding, String> {
    let text = text.to_ascii_lowercase();
    let mut fields = text.split([':', ',']);
    let unit = fields.next().unwrap_or_default();
    let mut binding = match unit {
        _ if WITHIN_CORE.contains(&unit) => Binding::Core,
        _ if WITHIN_SOCKET.contains(&unit) => Binding::Socket,
        _ => unit.parse().map_err(|error: muster_job::Error| error.to_string())?,
    };
    for modifier in fields {
        match (modifier, parse_count(modifier)) {
            ("overload-allowed" | "overload" | "if-supported", _) => {}
            (_, Ok(count)) if binding == Binding::Core => binding = Binding::Cores(count),
            _ => return Err(format!("muster has no :{modifier} for {unit}")),
        }
    }
    Ok(binding)
}
