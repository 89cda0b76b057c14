//! Findings as text.

use muster_check_steps::{Signature, Stretch};

use crate::finding::{Call, Data, Deed, Finding, Problem, Summary};

/// A longer pattern is cut short.
const MAX_STRETCHES: usize = 4;

impl Problem {
    /// What is wrong, and what to do about it.
    fn sentences(self) -> (&'static str, &'static str) {
        match self {
            Problem::MessageType => (
                "a message is sent as one type and received as another",
                "give both calls the same basic types, in the same order",
            ),
            Problem::MessageTooLong => (
                "a message is longer than its receive",
                "receive with a count that has room for it; MPI_Probe and MPI_Get_count tell its length",
            ),
            Problem::CollectiveKind => (
                "ranks call different collectives",
                "all ranks of a communicator must call the same collectives, in the same order",
            ),
            Problem::CollectiveRoot => {
                ("ranks disagree on a collective's root", "give every rank the same root")
            }
            Problem::CollectiveOperation => {
                ("ranks disagree on a reduction's operation", "give every rank the same operation")
            }
            Problem::CollectiveCount => (
                "ranks disagree on a collective's count",
                "in a collective, each rank must expect exactly as much as it is sent",
            ),
            Problem::CollectiveType => (
                "ranks disagree on a collective's type",
                "give both sides the same basic types, in the same order",
            ),
            Problem::CollectiveSkipped => (
                "some ranks finish without calling a collective",
                "all ranks of a communicator must call each of its collectives",
            ),
            Problem::BufferChanged => (
                "a buffer is changed while it is being sent",
                "complete the request before writing to the buffer or freeing it, or send a copy",
            ),
            Problem::BufferShared => (
                "a buffer is used by one operation while another receives into it",
                "complete the first before starting the second, or give each its own buffer",
            ),
            Problem::RequestLeaked => (
                "a request is never completed",
                "pass it to MPI_Wait, to MPI_Test until that succeeds, or to MPI_Request_free",
            ),
            Problem::MessageUnreceived => (
                "a message is never received",
                "look for a missing receive, or for a wrong rank, tag or communicator",
            ),
            Problem::NeedsBuffering => (
                "the program works only because sends are buffered",
                "it would hang with longer messages; start the receive first with MPI_Irecv, or use MPI_Sendrecv",
            ),
            Problem::NeedsLooseCollectives => (
                "the program works only because a collective returns before all ranks have called it",
                "any collective may wait for every rank, so make these calls in one order on all of them",
            ),
        }
    }
}

impl Finding {
    /// If the run `goes_on`, the count may yet rise.
    pub fn text(&self, goes_on: bool) -> String {
        let (headline, advice) = self.problem.sentences();
        let count = match self.count {
            1 => String::new(),
            count => format!(" ({count} times{})", if goes_on { " so far" } else { "" }),
        };
        let titles = Vec::from_iter(self.parties.iter().map(|it| it.ranks.titled() + ":"));
        let width = titles.iter().map(String::len).max().unwrap_or(0);
        let mut text = format!("error: {headline}{count}\n");
        for (party, title) in self.parties.iter().zip(titles) {
            let (call, deed) = (party.call.text(), party.deed.text());
            text += &format!("  {title:width$} {call}{deed}\n");
        }
        if self.problem == Problem::BufferShared && self.parties.len() == 1 {
            text += "  and so does an earlier call from that line\n";
        }
        if self.parties.iter().all(|it| it.call.caller.line == 0) {
            text += "  for source lines, compile with -g\n";
        }
        text + &format!("  {advice}\n")
    }
}

impl Call {
    fn text(&self) -> String {
        let Call { function, caller } = self;
        let file = caller.file.rsplit('/').next().unwrap_or_default();
        match (caller.line, &*caller.function) {
            (0, "") => function.clone(),
            (0, caller) => format!("{function} in {caller}"),
            (line, _) => format!("{function} at {file}:{line}"),
        }
    }
}

impl Deed {
    fn text(&self) -> String {
        match self {
            Deed::Calls => String::new(),
            Deed::Sends(data) => format!(" sends {}", data.text()),
            Deed::Expects(data) => format!(" expects {}", data.text()),
            Deed::SendsWithTag(signature, tag) => {
                format!(
                    " sends {} with tag {tag}",
                    signature.as_ref().map_or("it".into(), contents)
                )
            }
            Deed::NamesRoot(root) => format!(" has root {root}"),
            Deed::Applies(Some(name)) => format!(" applies MPI_{name}"),
            Deed::Applies(None) => " applies an operation of the program's own".into(),
            Deed::Reads => " sends from it".into(),
            Deed::Writes => " receives into it".into(),
            Deed::Starts => " starts it".into(),
            Deed::Completes => " finds it changed".into(),
            Deed::Awaits { partner, within } => {
                let within = within.as_ref().map(|it| format!(" in {}", it.text()));
                format!(" would wait{} for {}", within.unwrap_or_default(), partner.text())
            }
        }
    }
}

impl Data {
    fn text(&self) -> String {
        match self.odd_value.as_ref().filter(|_| self.signature.pattern.stretches.len() > 1) {
            Some((position, name)) => {
                format!("{}, with {name} as value {}", contents(&self.signature), position + 1)
            }
            None => contents(&self.signature),
        }
    }
}

fn contents(Signature { pattern, repeats }: &Signature) -> String {
    let stretch = |Stretch { name, count }: &Stretch| format!("{count} {name}");
    match &pattern.stretches[..] {
        [] => counted(*repeats, "byte"),
        [only] => format!("{repeats} {}", only.name),
        all => {
            let mut words = Vec::from_iter(all.iter().take(MAX_STRETCHES).map(stretch));
            words.extend((all.len() > MAX_STRETCHES).then(|| "...".into()));
            format!("{repeats} of {{{}}}", words.join(", "))
        }
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Summary {
    /// If the job has `failed`, not all of the program was seen.
    pub fn text(&self, failed: bool) -> String {
        let mut text = String::new();
        if !self.unseen.is_empty() {
            let who = self.unseen.titled();
            text += &format!(
                "warning: the check saw no MPI call of {who}; it cannot see into a static program, or past a wrapper that replaces LD_PRELOAD\n"
            );
        }
        if self.is_partial {
            text +=
                "warning: too many operations were under way at once, so some were not checked\n";
        }
        let ranks = counted(u64::from(self.size) - self.unseen.len() as u64, "rank");
        let scope = format!("{} of {ranks}", counted(self.operation_count, "operation"));
        let found = match self.finding_count {
            0 if self.unseen.len() == self.size as usize => return text,
            0 => "nothing wrong".to_owned(),
            count if self.has_more => format!("more than {count} mistakes"),
            count => counted(count as u64, "mistake"),
        };
        let until = if failed { ", until the job failed" } else { "" };
        text + &format!("muster: the check found {found} in {scope}{until}\n")
    }
}
