//! What only an administrator may ask, and only of the manager.

use std::time::Duration;

use muster_cluster::{Caller, Definition};
use muster_seal::Line;

use super::{Awaited, Desk, Outgoing, Role, tamed};
use crate::placement::Rules;
use crate::{Answer, Ask, Drain, Pass, Stop, ToNode};

/// How long an answer waits for the nodes to take a change on.
const AGREEMENT_PATIENCE: Duration = Duration::from_secs(5);
/// How long it waits for nodes to end their jobs and go.
const DEPARTURE_PATIENCE: Duration = Duration::from_secs(15);
const MAX_REASON_CHARACTERS: usize = 500;
const MAX_TOKEN_LIFE: Duration = Duration::from_secs(366 * 24 * 3600);

impl Desk {
    /// Replaces a load server's definition with the manager's.
    pub fn handle_definition(&mut self, text: String) -> Result<(), muster_cluster::Error> {
        self.rules = Rules::new(Definition::parse(&text)?);
        (self.definition, self.revision) = (text, self.revision + 1);
        self.changes.definition = Some((self.definition.clone(), self.revision));
        self.has_new_room = true;
        self.send_all_terms();
        self.reclassify();
        Ok(())
    }

    pub(super) fn administer(
        &mut self,
        line: Line,
        caller: &Caller,
        ask: Ask,
    ) -> Result<Option<Answer>, String> {
        if !self.rules.definition.is_administrator(caller) {
            return Err(format!("{} is not an administrator of the pool", caller.name));
        }
        if self.role != Role::Manager {
            return Err("only the manager can do that; `muster up` starts it again".to_owned());
        }
        // These lead to the pool's key or to another user's account, or only root could undo them.
        let takes_root = |new: Definition| self.rules.definition.runs_as_owner_differs(&new);
        let owners_deed = match &ask {
            _ if caller.owns_pool => None,
            Ask::Token { .. } => Some("make a token"),
            Ask::Remove { .. } | Ask::EmptyQueue | Ask::Stop => {
                Some("take nodes out, or stop the pool")
            }
            Ask::Apply { text, .. } if Definition::parse(text).is_ok_and(takes_root) => Some(
                "change the health check, a scratch folder, before_job, after_job or mail_command",
            ),
            _ => None,
        };
        if let Some(deed) = owners_deed {
            return Err(format!("only root can {deed}"));
        }
        self.changes.must_last = true;
        let stop = |is_for_all| Stop { by: caller.name.clone(), is_for_all };
        match ask {
            Ask::Apply { replaces: Some(revision), .. } if revision != self.revision => {
                return Err("someone else has changed the definition meanwhile".to_owned());
            }
            Ask::Apply { text, .. } => self.handle_definition(text).map_err(|it| it.to_string())?,
            Ask::Drain { nodes, reason } => {
                let reason = reason.map(|text| tamed(&text, MAX_REASON_CHARACTERS));
                self.set_drain(
                    &self.known(nodes)?,
                    Some(Drain { by: caller.name.clone(), reason }),
                );
            }
            Ask::Resume { nodes } => self.resume(&self.known(nodes)?),
            Ask::Remove { nodes } => {
                return Ok(self.dismiss(line, self.known(nodes)?, stop(false)));
            }
            Ask::EmptyQueue => self.cancel_all_waiting(caller),
            Ask::Stop => {
                (self.is_stopping, self.has_new_room) = (true, true);
                return Ok(self.dismiss(line, self.nodes.keys().cloned().collect(), stop(true)));
            }
            Ask::Token { life } if life > MAX_TOKEN_LIFE => {
                return Err("a token lasts a year at most".to_owned());
            }
            Ask::Token { life } => {
                let expires_at_ms = self.clock.wall_ms + life.as_millis() as u64;
                return Ok(Some(Answer::Token(self.key.issue(&Pass::Joiner { expires_at_ms }))));
            }
            Ask::Sign { purpose, text } => {
                return Ok(Some(Answer::Signature(self.key.sign(&purpose, text.as_bytes()))));
            }
            Ask::Backup => {
                self.outgoing.push((line, Outgoing::Backup));
                self.handle_closed(line);
                return Ok(None);
            }
            _ => return Err("joining takes a token".to_owned()),
        }
        Ok(self.answer_when(line, Awaited::Agreement, AGREEMENT_PATIENCE))
    }

    fn known(&self, names: Vec<String>) -> Result<Vec<String>, String> {
        let find = |name: String| match name.to_ascii_lowercase() {
            lower if self.nodes.contains_key(&lower) => Ok(lower),
            _ => Err(Rules::no_such_node(&name, self.nodes.keys().map(String::as_str))),
        };
        let mut names = names.into_iter().map(find).collect::<Result<Vec<_>, _>>()?;
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn set_drain(&mut self, names: &[String], drain: Option<Drain>) {
        for name in names {
            self.node(name).member.standing.drain = drain.clone();
            self.save_node(name);
            self.send_terms(name);
        }
    }

    fn resume(&mut self, names: &[String]) {
        self.set_drain(names, None);
        for name in names {
            let node = &self.nodes[name];
            if let Some(line) = node.line.filter(|_| node.member.standing.sickness.is_some()) {
                self.order_and_await(name, line, ToNode::CheckHealth);
            }
        }
    }

    /// A node that is up is forgotten when it says that it leaves, after the ends of its jobs.
    fn dismiss(&mut self, line: Line, names: Vec<String>, stop: Stop) -> Option<Answer> {
        for name in &names {
            match self.nodes[name].line {
                Some(line) => self.order(line, ToNode::Leave(stop.clone())),
                None => self.forget_node(name),
            }
        }
        self.answer_when(line, Awaited::Departure(names), DEPARTURE_PATIENCE)
    }
}
