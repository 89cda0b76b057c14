//! What each function means for the checker.

use super::Words;
use crate::{Direction, Parameter};

/// These may run the program's attribute callbacks, which may call MPI in turn.
const CALLERS_BACK: [&str; 9] = [
    "finalize",
    "comm_free",
    "comm_disconnect",
    "win_free",
    "type_free",
    "type_dup",
    "_attr",
    "attr_",
    "dup",
];

impl Words<'_> {
    /// A function's large-count form has the same `kind`.
    pub(super) fn duty(&self, kind: usize) -> String {
        let name = self.function.name["MPI_".len()..].trim_end_matches("_c").to_lowercase();
        let of_kind = |kind: &str| self.find(|it| it.kind.name == kind);
        let subject = match &*name {
            "comm_create_group" => of_kind("tag"),
            "comm_create_from_group" | "intercomm_create_from_groups" => of_kind("string"),
            _ => of_kind("message").or_else(|| {
                self.find(|it| it.kind.name == "datatype" && it.direction != Direction::In)
            }),
        };
        format!(
            "Duty {{ task: Task::{}, calls_back: {}, kind: {kind}, sent: {}, received: {}, operation: {:?}, subject: {subject:?} }},\n",
            self.task(&name),
            CALLERS_BACK.iter().any(|it| name.contains(it)) && !name.contains("get"),
            self.side(Direction::Out),
            self.side(Direction::In),
            of_kind("op"),
        )
    }

    fn task(&self, name: &str) -> String {
        let has = |is_wanted: fn(&Parameter) -> bool| self.find(is_wanted).is_some();
        let holds_ranks = |it: &Parameter| ["comm", "win", "file"].contains(&&*it.kind.name);
        let creates = self.find(|it| holds_ranks(it) && it.direction == Direction::Out).is_some();
        if self.function.form.is_some() {
            return format!("Collective(Flow::{})", flow(name.trim_end_matches("_init")));
        }
        match (name, self.role()) {
            ("comm_free", _) => "Free",
            ("session_finalize", _) | (_, "Finalize") => "Finalize",
            (_, "Init" | "SessionInit") => "Init",
            ("mprobe" | "improbe", _) | (_, "Probe") => "Probe",
            ("mrecv" | "imrecv", _) => "Claim",
            (_, "Message") => match self.function.name.contains("Ssend") || name == "issend" {
                true => "Message(Direction::SynchronousSend)",
                false if name.contains("bsend") || name.contains("rsend") => {
                    "Message(Direction::LocalSend)"
                }
                false => "Message(Direction::Send)",
            },
            (_, role @ ("Complete" | "Start" | "Cancel" | "FreeRequest" | "FreeDatatype")) => role,
            _ if name.starts_with("request_get_status") => "Inspect",
            ("type_commit" | "type_dup", _) => "Commit",
            _ if name.starts_with("type_create_f90") => "Commit",
            (
                "comm_create_group" | "comm_create_from_group" | "intercomm_create_from_groups",
                _,
            ) => "Create",
            ("comm_get_parent" | "comm_join", _) => "Create",
            ("intercomm_create" | "comm_accept" | "comm_connect", _) => "Collective(Flow::Bridge)",
            (_, "Close" | "Collective(Pattern::Loose)") => "Collective(Flow::None)",
            _ if creates => "Collective(Flow::None)",
            _ if has(|it| it.kind.name == "request" && it.direction == Direction::Out) => "Request",
            _ => "None",
        }
        .to_owned()
    }

    /// The first buffer that does not only go the `other` way, with what describes it.
    fn side(&self, other: Direction) -> String {
        let is_other = |it: &&Parameter| it.kind.name != "buffer" || it.direction == other;
        let rest = Vec::from_iter(self.function.parameters.iter().skip_while(is_other));
        let next = |kinds: &[&str]| rest.iter().find(|it| kinds.contains(&&*it.kind.name));
        let position =
            |it: &Parameter| self.find(|other| other.name == it.name).expect("it is one");
        let (Some(buffer), Some(count), Some(datatype)) =
            (next(&["buffer"]), next(&["count"]), next(&["datatype"]))
        else {
            return "None".into();
        };
        let displacements =
            next(&["displacement"]).filter(|_| count.is_array).map(|it| position(it));
        format!(
            "Some(Side {{ buffer: {}, count: {}, datatype: {}, displacements: {displacements:?}, has_counts: {}, has_datatypes: {} }})",
            position(buffer),
            position(count),
            position(datatype),
            count.is_array,
            datatype.is_array
        )
    }
}

fn flow(name: &str) -> &'static str {
    match name.strip_prefix('i').unwrap_or(name).trim_end_matches(['v', 'w']) {
        "bcast" => "Broadcast",
        "gather" => "Gather",
        "scatter" => "Scatter",
        "allgather" => "Allgather",
        "alltoall" => "Alltoall",
        "reduce" => "Reduce",
        "allreduce" | "scan" => "Allreduce",
        "exscan" => "Exscan",
        "reduce_scatter" | "reduce_scatter_block" => "ReduceScatter",
        _ => "None",
    }
}
