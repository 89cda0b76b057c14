//! `muster config`.

mod dns;
mod edit;
mod json;
mod psedbedit;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, ValueEnum, ValueHint};
use muster_cluster::Definition;
use muster_pool::{Connection, Pool};
use muster_sched::{Answer, Ask};

use super::PoolFlag;
use crate::shell::print;
use crate::table::print_json;
use dns::Published;
pub use psedbedit::run as psedbedit;
use text::Checked;

#[derive(Args)]
pub struct Config {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    show: Show,
}

#[derive(Subcommand)]
enum Action {
    /// Print the pool's definition
    Show(Show),
    /// Change it in $VISUAL or $EDITOR
    Edit(edit::Edit),
    /// Say what is wrong with a definition, and change nothing
    Check(Check),
    /// Replace the pool's definition, with no restart
    Apply(Apply),
    /// Print the definition as sealed records for DNS
    Zone(dns::Zone),
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Form {
    /// muster's own
    #[default]
    Toml,
    /// The database of Digital's PSE
    Pse,
}

#[derive(Args)]
struct Show {
    /// Print it in this format
    #[arg(long, value_enum, default_value_t)]
    format: Form,

    /// Print its text, its revision and each setting, as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    published: Published,

    #[command(flatten)]
    pool: PoolFlag,
}

#[derive(Args)]
struct Check {
    /// A definition in TOML or in PSE's format, or - for standard input
    #[arg(value_hint = ValueHint::FilePath, required_unless_present = "dns", conflicts_with = "dns")]
    file: Option<PathBuf>,

    #[command(flatten)]
    published: Published,

    #[command(flatten)]
    pool: PoolFlag,
}

#[derive(Args)]
struct Apply {
    #[command(flatten)]
    source: Check,

    /// Take a definition from DNS though the pool has changed since it was sealed
    #[arg(long, conflicts_with = "file")]
    force: bool,
}

impl Config {
    pub fn run(self) -> Result<ExitCode> {
        let Some(mut action) = self.action else { return self.show.run() };
        let Show { format, json, published, pool } = self.show;
        ensure!(
            format == Form::Toml && !json && published.dns.is_none(),
            "only --pool can come before the action; write the other flags after it"
        );
        let flag = match &mut action {
            Action::Show(Show { pool, .. })
            | Action::Edit(edit::Edit { pool, .. })
            | Action::Check(Check { pool, .. })
            | Action::Apply(Apply { source: Check { pool, .. }, .. })
            | Action::Zone(dns::Zone { pool, .. }) => pool,
        };
        ensure!(flag.name.is_none() || pool.name.is_none(), "--pool is given twice");
        flag.name = flag.name.take().or(pool.name);
        match action {
            Action::Show(show) => show.run(),
            Action::Edit(edit) => edit.run(),
            Action::Check(check) => check.run(),
            Action::Apply(apply) => apply.run(),
            Action::Zone(zone) => zone.run(),
        }
    }
}

impl Show {
    fn run(self) -> Result<ExitCode> {
        let (checked, revision) = match self.published.fetch()? {
            Some(found) => (found.unproved()?, found.revision()),
            None => {
                let manager = Manager::of(&self.pool.find()?)?;
                (manager.current, manager.revision)
            }
        };
        let (text, warnings) = checked.written_as(self.format);
        warnings.iter().for_each(warn);
        match self.json {
            true => print_json(&json::describe(&checked.definition, &text, revision)),
            false => print(text.as_bytes()),
        }
    }
}

impl Check {
    fn run(self) -> Result<ExitCode> {
        let checked = match self.published.fetch()? {
            Some(found) => found.unproved()?,
            None => Checked::read(&self.file.unwrap_or_default())?,
        };
        checked.warnings.iter().for_each(warn);
        let compare = |pool: Pool| -> Result<String> {
            let mut manager = Manager::of(&pool)?;
            manager.warn_of_strangers(&checked.definition)?;
            Ok(format!("; against the pool {}: {}", pool.home.name, manager.changes(&checked)))
        };
        let pool = Pool::choose(self.pool.name.as_deref()).map_err(anyhow::Error::from);
        let comparison = match pool.and_then(|pool| pool.map(compare).transpose()) {
            Err(error) if self.pool.name.is_none() => {
                warn(format!("its nodes' names were not checked: {error:#}"));
                None
            }
            outcome => outcome?,
        };
        print(format!("the definition is sound{}\n", comparison.unwrap_or_default()).as_bytes())
    }
}

impl Apply {
    fn run(self) -> Result<ExitCode> {
        let Check { file, published, pool } = self.source;
        let pool = pool.find()?;
        match published.fetch()? {
            Some(found) => found.apply(&pool, self.force),
            None => {
                let checked = Checked::read(&file.unwrap_or_default())?;
                Manager::of(&pool)?.apply(&checked, None)
            }
        }
    }
}

/// A line to a pool's manager, and the definition that it had when it answered.
struct Manager {
    line: Connection,
    current: Checked,
    revision: u64,
}

impl Manager {
    fn of(pool: &Pool) -> Result<Manager> {
        let mut line = pool.connect_to_manager()?;
        let Answer::Definition { text, revision } = line.ask(&Ask::Definition)? else {
            return Err(line.unexpected().into());
        };
        let text = if text.is_empty() { Definition::TEMPLATE.to_owned() } else { text };
        let current = Checked { definition: Definition::parse(&text)?, text, warnings: Vec::new() };
        Ok(Manager { line, current, revision })
    }

    /// Replaces the definition, unless it has changed since the revision that this `replaces`.
    fn apply(&mut self, new: &Checked, replaces: Option<u64>) -> Result<ExitCode> {
        new.warnings.iter().for_each(warn);
        // Before the change, which may shut its own author out.
        self.warn_of_strangers(&new.definition)?;
        if new.text != self.current.text {
            self.line.ask(&Ask::Apply { text: new.text.clone(), replaces })?;
        }
        if new.definition.metrics_port.is_some()
            && let Ok(Answer::Metrics { complaint: Some(complaint), .. }) =
                self.line.ask(&Ask::Metrics)
        {
            warn(complaint);
        }
        print(format!("{}\n", self.changes(new)).as_bytes())
    }

    fn changes(&self, new: &Checked) -> String {
        match new.definition.changes_from(&self.current.definition) {
            _ if new.text == self.current.text => "nothing changed".to_owned(),
            changes if changes.is_empty() => "changed the text, but no setting".to_owned(),
            changes => changes.join("; "),
        }
    }

    fn warn_of_strangers(&mut self, definition: &Definition) -> Result<()> {
        let Answer::Nodes(nodes) = self.line.ask(&Ask::Nodes)? else {
            return Err(self.line.unexpected().into());
        };
        let names = nodes.iter().map(|node| &node.member.profile.endpoint.name);
        definition.warnings(names).iter().for_each(warn);
        Ok(())
    }
}

fn warn(warning: impl std::fmt::Display) {
    eprintln!("warning: {warning}");
}
