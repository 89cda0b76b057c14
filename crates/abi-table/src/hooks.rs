//! The recorder's side of the table: what each function means for a trace, and where its arguments lie.

mod duties;

use crate::{Direction, Function, Parameter, Target, functions};

/// Programs ask these to learn whether there is an MPI, and which. The recorder must not answer.
const UNHOOKED: [&str; 5] =
    ["MPI_Initialized", "MPI_Finalized", "MPI_Get_version", "MPI_Get_library_version", "MPI_Abi_"];

/// `HOOKS`, `DUTIES`, and a `hook!` for each function's two names. The macro and the types are `muster-recorder`'s.
pub fn recorder_hooks(target: Target) -> String {
    let is_hooked = |it: &Function| {
        let is_named = |start: &&str| it.name.starts_with(start);
        it.returns.is_none() && !UNHOOKED.iter().chain(&["MPI_T_", "MPIX_"]).any(is_named)
    };
    let hooked = Vec::from_iter(functions().into_iter().filter(is_hooked));
    let [mut table, mut duties, mut exports] = [const { String::new() }; 3];
    for (number, function) in hooked.iter().enumerate() {
        let words = Words { function, pointer_bytes: target.pointer_bytes };
        table += &words.hook();
        // A large-count form follows its twin.
        duties += &words.duty(number - usize::from(function.is_large));
        let name = &function.name;
        exports +=
            &format!("hook!({name}, {});\nhook!(P{name}, {});\n", 2 * number, 2 * number + 1);
    }
    let count = hooked.len();
    format!(
        "pub static HOOKS: [Hook; {count}] = [\n{table}];\npub static DUTIES: [Duty; {count}] = [\n{duties}];\n{exports}"
    )
}

/// A function's arguments as machine words.
struct Words<'a> {
    function: &'a Function,
    pointer_bytes: usize,
}

impl Words<'_> {
    fn hook(&self) -> String {
        let Function { name, is_large, .. } = self.function;
        let is_output = |it: &Parameter| it.direction == Direction::Out && !it.is_array;
        let holds_ranks = |it: &Parameter| ["comm", "win", "file"].contains(&&*it.kind.name);
        let of_kind = |kind: &str| self.find(|it| it.kind.name == kind);
        let named = |names: &[&str]| self.find(|it| names.contains(&&*it.name));
        let yields_request = self.find(|it| it.kind.name == "request" && is_output(it)).is_some();
        let form = match yields_request {
            false => "Blocking",
            true if name.contains("_init") => "Persistent",
            true => "Nonblocking",
        };
        let positions = [
            ("holder", self.holder(|it| holds_ranks(it) && !it.is_by_address())),
            ("created", self.holder(|it| holds_ranks(it) && is_output(it) && it.name != "parent")),
            ("closed", self.holder(|it| holds_ranks(it) && it.direction == Direction::InOut)),
            ("sent", self.data(&["sendbuf", "buf", "buffer", "origin_addr"])),
            ("received", self.data(&["recvbuf", "buf"])),
            ("target", format!("{:?}", named(&["dest", "root", "target_rank"]))),
            ("send_tag", format!("{:?}", named(&["sendtag", "tag"]))),
            ("source", format!("{:?}", named(&["source"]))),
            ("receive_tag", format!("{:?}", named(&["recvtag", "tag"]))),
            ("status", format!("{:?}", of_kind("status"))),
            ("requests", format!("{:?}", of_kind("request"))),
            ("length", format!("{:?}", named(&["count", "incount"]))),
            ("flag", format!("{:?}", named(&["flag"]))),
            ("finished_count", format!("{:?}", named(&["outcount"]))),
            ("indices", format!("{:?}", of_kind("index"))),
        ];
        let positions = String::from_iter(positions.map(|(name, it)| format!("{name}: {it}, ")));
        format!(
            "Hook {{ twin: c\"P{name}\", role: Role::{}, form: Form::{form}, is_large: {is_large}, {positions}}},\n",
            self.role()
        )
    }

    fn role(&self) -> &'static str {
        let Function { name, section, form, .. } = self.function;
        let lowercase = name["MPI_".len()..].trim_end_matches("_c").to_lowercase();
        let plain = lowercase.trim_end_matches("_init");
        let has = |parameter: &str| self.find(|it| it.name == parameter).is_some();
        if form.is_some() {
            return match plain.strip_prefix('i').unwrap_or(plain) {
                "barrier" | "allreduce" | "allgather" | "alltoall" | "reduce_scatter_block" => {
                    "Collective(Pattern::All)"
                }
                "bcast" | "scatter" => "Collective(Pattern::FromRoot)",
                "reduce" | "gather" => "Collective(Pattern::ToRoot)",
                _ => "Collective(Pattern::Loose)",
            };
        }
        match &*lowercase {
            "init" | "init_thread" => "Init",
            "session_init" => "SessionInit",
            "finalize" => "Finalize",
            "pcontrol" => "Control",
            "probe" | "iprobe" => "Probe",
            "wait" | "test" | "waitany" | "testany" | "waitall" | "testall" | "waitsome"
            | "testsome" => "Complete",
            "start" | "startall" => "Start",
            "cancel" => "Cancel",
            "request_free" => "FreeRequest",
            "comm_disconnect" | "win_free" | "file_close" => "Close",
            "file_read_all" | "file_write_all" | "file_read_at_all" | "file_write_at_all" => {
                "Collective(Pattern::Loose)"
            }
            "type_free" => "FreeDatatype",
            // Only some of the parent's members call it.
            "comm_create_group" => "Plain",
            "win_fence"
            | "comm_dup"
            | "comm_split"
            | "comm_split_type"
            | "comm_create"
            | "cart_create"
            | "win_create"
            | "win_allocate"
            | "win_allocate_shared"
            | "file_open"
            | "file_set_view"
            | "file_sync" => "Collective(Pattern::Loose)",
            _ if *section == "Point-to-point communication" && (has("dest") || has("source")) => {
                "Message"
            }
            _ if has("target_rank") => "Access",
            _ if *section == "Files" && has("buf") && has("count") => "Transfer",
            _ => "Plain",
        }
    }

    fn find(&self, is_wanted: impl Fn(&Parameter) -> bool) -> Option<usize> {
        let parameters = &self.function.parameters;
        let width = |it: &Parameter| match self.function.c_type_of(it) {
            "MPI_Count" | "MPI_Offset" if !it.is_by_address() => 8 / self.pointer_bytes,
            _ => 1,
        };
        Some(parameters[..parameters.iter().position(is_wanted)?].iter().map(width).sum())
    }

    fn holder(&self, is_wanted: impl Fn(&Parameter) -> bool) -> String {
        let found = self.function.parameters.iter().find(|it| is_wanted(it));
        let Some((parameter, position)) = found.zip(self.find(&is_wanted)) else {
            return "None".into();
        };
        let kind = match &*parameter.kind.name {
            "comm" => "Communicator",
            "win" => "Window",
            _ => "File",
        };
        format!("Some((Holder::{kind}, {position}))")
    }

    /// A buffer, with the count and the datatype that come next. A count that would say little is left out.
    fn data(&self, buffers: &[&str]) -> String {
        let parameters = self.function.parameters.iter();
        let rest = Vec::from_iter(parameters.skip_while(|it| !buffers.contains(&&*it.name)));
        let next = |kind: &str| rest.iter().find(|it| it.kind.name == kind);
        let position =
            |it: &Parameter| self.find(|other| other.name == it.name).expect("it is one");
        let is_neighbours = self.function.name.to_lowercase().contains("neighbor");
        // With a root, only that has the arrays. Neighbours' arrays are as long as the topology says.
        let has_no_length = is_neighbours || self.find(|it| it.name == "root").is_some();
        match (next("buffer"), next("count"), next("datatype")) {
            (Some(buffer), Some(count), Some(datatype))
                if !(datatype.is_array || (count.is_array && has_no_length)) =>
            {
                let [buffer, first, datatype] = [buffer, count, datatype].map(|it| position(it));
                format!(
                    "Some(Data {{ buffer: {buffer}, count: {first}, datatype: {datatype}, has_counts: {} }})",
                    count.is_array
                )
            }
            _ => "None".into(),
        }
    }
}
