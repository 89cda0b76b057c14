//! `host.list`: a line for each task.

use muster_job::{Host, MAX_HOST_NAMES, parse_host_list};

use super::{Error, statements};

/// What a host list asks for.
#[derive(Debug, PartialEq, Eq)]
pub struct HostList {
    /// Where the tasks go.
    pub places: Places,
    /// For each of those, what its columns say.
    pub(super) sharing: Vec<Sharing>,
}

/// A place for each task, in order. There is at least one.
#[derive(Debug, PartialEq, Eq)]
pub enum Places {
    /// None has slots.
    Hosts(Vec<Host>),
    /// Any node of the partition, which IBM calls a pool.
    Pools(Vec<String>),
}

/// What a task is to have to itself, as far as its line says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Sharing {
    pub has_own_adapter: Option<bool>,
    pub has_own_cpu: Option<bool>,
}

impl HostList {
    /// Reads the file's bytes.
    pub fn parse(bytes: &[u8]) -> Result<HostList, Error> {
        let (mut hosts, mut pools, mut sharing) = (Vec::new(), Vec::new(), Vec::new());
        for (line, text) in statements(bytes)? {
            let fault = |problem: String| Error::Line(line, problem);
            let check_room = |count: usize| match count > MAX_HOST_NAMES {
                true => Err(fault(format!("it has more than {MAX_HOST_NAMES} tasks"))),
                false => Ok(()),
            };
            let mut words = text.split(['!', '#']).next().unwrap_or_default().split_whitespace();
            let name = words.next().unwrap_or_default();
            let columns = Sharing::parse(words).map_err(fault)?;
            match name.strip_prefix('@') {
                Some("") => return Err(fault("a pool's name must follow the @".into())),
                Some(pool) => {
                    check_room(pools.len() + 1)?;
                    pools.push(pool.to_owned());
                }
                None => {
                    for host in parse_host_list(name).map_err(|it| fault(it.to_string()))? {
                        let count = host.slots.unwrap_or(1) as usize;
                        check_room(hosts.len() + count)?;
                        hosts.extend(std::iter::repeat_n(Host { slots: None, ..host }, count));
                    }
                }
            }
            if !pools.is_empty() && !hosts.is_empty() {
                return Err(fault("a list has hosts or pools, and not both".into()));
            }
            sharing.resize(hosts.len() + pools.len(), columns);
        }
        match (hosts.is_empty(), pools.is_empty()) {
            (true, true) => Err(Error::NoHosts),
            (true, _) => Ok(HostList { places: Places::Pools(pools), sharing }),
            _ => Ok(HostList { places: Places::Hosts(hosts), sharing }),
        }
    }
}

impl Sharing {
    fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Result<Sharing, String> {
        let mut sharing = Sharing::default();
        for word in words {
            match &*word.to_ascii_lowercase() {
                "dedicated" | "d" => sharing.has_own_adapter = Some(true),
                "shared" | "s" => sharing.has_own_adapter = Some(false),
                "unique" | "u" => sharing.has_own_cpu = Some(true),
                "multiple" | "m" => sharing.has_own_cpu = Some(false),
                _ => {
                    let word = format!("{word:.60}");
                    return Err(format!(
                        "{word:?} is not shared, dedicated, multiple or unique; \
                         write one host on a line, once for each task"
                    ));
                }
            }
        }
        Ok(sharing)
    }
}
