//! `lspart` and `pspart`, of Digital's PSE.

use std::collections::HashMap;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use muster_cluster::{ALL, Definition, to_pse};
use muster_pool::Pool;
use muster_sched::{NodeState, Part};

use super::entries::{NodeEntry, node_state_word};
use super::inquiry::{Census, Inquiry, check_partition, endpoint};
use super::wording::or_dash;
use super::{pools, ps};
use crate::pool::Choice;
use crate::table::{self, print_lines, tamed};

const LSPART_USAGE: &str =
    "usage: lspart [-farm POOL] [[-partition] PARTITION] [-access], or lspart -search";
const PSPART_USAGE: &str = "usage: pspart [-farm POOL] [[-partition] PARTITION]";

/// What the database calls the pool's own lines.
const POOL_SECTION: &str = "configuration_data";

#[derive(Default)]
struct Options {
    farm: Option<String>,
    partition: Option<String>,
    /// Those that take no value, with no dash.
    switches: Vec<String>,
}

impl Options {
    fn parse(arguments: &[OsString], switches: &[&str], usage: &str) -> Result<Options> {
        let mut options = Options::default();
        let mut words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        while let Some(word) = words.next() {
            let mut value =
                || words.next().with_context(|| format!("{word} needs a name\n{usage}"));
            match word.strip_prefix("--").or(word.strip_prefix('-')) {
                Some("farm") => options.farm = Some(value()?),
                Some("partition") => options.partition = Some(value()?),
                Some("h" | "help") => options.switches.push("help".to_owned()),
                Some(name) if switches.contains(&name) => options.switches.push(name.to_owned()),
                None if options.partition.is_none() => options.partition = Some(word),
                None => bail!("{} would be a second partition\n{usage}", tamed(&word)),
                Some(_) => bail!("{} is not an option here\n{usage}", tamed(&word)),
            }
        }
        let choice = Choice { partition: options.partition, ..Choice::default() };
        Ok(Options { partition: choice.narrow(Part::default())?.partition, ..options })
    }

    fn has(&self, switch: &str) -> bool {
        self.switches.iter().any(|given| given == switch)
    }
}

pub fn lspart(arguments: &[OsString]) -> Result<ExitCode> {
    let options = Options::parse(arguments, &["search", "access"], LSPART_USAGE)?;
    if options.has("help") {
        return print_lines([LSPART_USAGE.to_owned()]);
    }
    if options.has("search") {
        return pools::print_table();
    }
    let pool = Pool::needed(options.farm.as_deref())?;
    let mut inquiry = Inquiry::open(&pool)?;
    let (definition, partition) = (inquiry.definition()?, options.partition.as_deref());
    let members = members(&mut inquiry, &definition, partition.unwrap_or(ALL))?;
    let mut problems = HashMap::new();
    if options.has("access") {
        let endpoints = Vec::from_iter(members.iter().map(endpoint));
        let silent_nodes = Census::take(&mut pool.call_nodes()?, &endpoints)?.silent_nodes;
        problems.extend(silent_nodes.into_iter().map(|node| (node.name, node.problem)));
    }
    let row = |node: &NodeEntry| {
        let load = format!("{:.2} {:.2} {:.2}", node.load_1m, node.load_5m, node.load_15m);
        let access = match problems.get(&node.name) {
            Some(problem) => format!("failed: {problem}"),
            None if options.has("access") => "ok".to_owned(),
            None => String::new(),
        };
        vec![
            node.name.clone(),
            node_state_word(node.state).to_owned(),
            or_dash((node.state != NodeState::Down).then_some(load)),
            node.slots.to_string(),
            node.slots_used.to_string(),
            access,
        ]
    };
    let mut lines =
        vec![format!("farm {}, partition {}", pool.home.name, partition.unwrap_or(ALL))];
    lines.push(String::new());
    lines.extend(database(&definition, partition));
    lines.push(String::new());
    let headings = ["member", "state", "load", "jobslots", "used", "access"];
    lines.extend(table::lines(&headings, members.iter().map(row)));
    print_lines(lines)?;
    Ok(ExitCode::from(u8::from(!problems.is_empty())))
}

pub fn pspart(arguments: &[OsString]) -> Result<ExitCode> {
    let options = Options::parse(arguments, &[], PSPART_USAGE)?;
    if options.has("help") {
        return print_lines([PSPART_USAGE.to_owned()]);
    }
    let pool = Pool::needed(options.farm.as_deref())?;
    let mut inquiry = Inquiry::open(&pool)?;
    let (definition, jobs) = (inquiry.definition()?, inquiry.jobs(0)?);
    let members = members(&mut inquiry, &definition, options.partition.as_deref().unwrap_or(ALL))?;
    let census = Census::of_jobs(&pool, &jobs, &members)?;
    ps::name_silent_nodes(&census);
    print_lines(ps::process_table(&census, &jobs))
}

fn members(
    inquiry: &mut Inquiry,
    definition: &Definition,
    partition: &str,
) -> Result<Vec<NodeEntry>> {
    check_partition(definition, partition)?;
    Ok(inquiry.nodes()?.into_iter().filter(|node| node.is_in(partition)).collect())
}

/// All its lines, or those of the pool and of one partition.
fn database(definition: &Definition, partition: Option<&str>) -> Vec<String> {
    let is_wanted = |line: &&str| {
        let section = line.split(' ').next().unwrap_or_default();
        partition.is_none_or(|name| section == POOL_SECTION || section.eq_ignore_ascii_case(name))
    };
    to_pse(definition).0.lines().filter(is_wanted).map(str::to_owned).collect()
}
