//! What squeue and sacct say of jobs.

use muster_batch::{Hold, TaskId, TaskState, TaskView};

use super::{Error, Result, commands, fresh_token};

/// The same facts, as squeue and sacct name them. sacct lacks the last four.
const FIELDS: [(&str, &str); 17] = [
    ("JobArrayID", "JobID"),
    ("State", "State"),
    ("Reason", "Reason"),
    ("exit_code", "ExitCode"),
    ("UserName", "User"),
    ("Name", "JobName"),
    ("Partition", "Partition"),
    ("Account", "Account"),
    ("TimeLimit", "Timelimit"),
    ("SubmitTime", "Submit"),
    ("StartTime", "Start"),
    ("EndTime", "End"),
    ("NodeList", "NodeList"),
    ("NumTasks", ""),
    ("Nice", ""),
    ("RestartCnt", ""),
    ("UserID", ""),
];

/// More ids than this would make too long a word, and save the controller nothing.
const MOST_NAMED_JOBS: usize = 1000;

/// One job of Slurm's, or one element of an array.
#[derive(Debug, Clone)]
pub struct Row {
    /// Under Slurm's own id.
    pub view: TaskView,
    pub expected_start_ms: Option<u64>,
    /// Slurm may have another name for the user than this machine has.
    pub user_id: Option<i64>,
    reason: String,
}

/// What the controller remembers of `jobs`, or of all.
pub fn from_controller(jobs: Option<&[u64]>) -> Result<Vec<Row>> {
    // Anyone can put any fixed separator into a job's name.
    let mark = format!("|{}|", fresh_token());
    let format = FIELDS.map(|(field, _)| format!("{field}:{mark}")).join(",");
    let mut arguments =
        ["--noheader", "--all", "--array", "--states=all"].map(String::from).to_vec();
    arguments.push(format!("--Format={format}"));
    match jobs {
        Some([]) => return Ok(Vec::new()),
        Some(jobs) if jobs.len() <= MOST_NAMED_JOBS => arguments.push(naming(jobs)),
        _ => {}
    }
    match commands::run("squeue", arguments) {
        Err(Error::Failed { words, .. }) if words.contains("Invalid job id") => Ok(Vec::new()),
        answer => Ok(parse(&answer?, &mark, FIELDS.len())),
    }
}

/// What the accounts say of those of `jobs` that have ended: nothing, where none are kept.
pub fn from_accounts(jobs: &[u64]) -> Vec<Row> {
    let mark = format!("|{}|", fresh_token());
    let fields = Vec::from_iter(FIELDS.iter().map(|it| it.1).filter(|it| !it.is_empty()));
    let (format, delimiter) =
        (format!("--format={}", fields.join(",")), format!("--delimiter={mark}"));
    let ask = |jobs| {
        let words =
            ["--noheader", "--allocations", "--parsable", &delimiter, &format, &naming(jobs)];
        commands::run("sacct", words).ok()
    };
    let answers = jobs.chunks(MOST_NAMED_JOBS).map_while(ask);
    let rows = answers.flat_map(|text| parse(&text, &mark, fields.len()));
    rows.filter(|row| row.view.state.has_ended()).collect()
}

fn naming(jobs: &[u64]) -> String {
    format!("--jobs={}", Vec::from_iter(jobs.iter().map(u64::to_string)).join(","))
}

/// In `text` a `mark` follows each field.
fn parse(text: &str, mark: &str, field_count: usize) -> Vec<Row> {
    let fields =
        Vec::from_iter(text.split(mark).map(|it| it.trim().replace(char::is_control, " ")));
    fields.chunks_exact(field_count).filter_map(Row::parse).collect()
}

impl Row {
    fn parse(fields: &[String]) -> Option<Row> {
        let [
            id,
            state,
            reason,
            code,
            user,
            name,
            partition,
            account,
            limit,
            submit,
            start,
            end,
            nodes,
        ] = fields.first_chunk()?;
        let number = |place: usize| fields.get(place).and_then(|it| it.parse::<i64>().ok());
        let time_ms = |text: &str| text.parse::<u64>().ok().map(|seconds| seconds * 1000);
        // The parts of a heterogeneous job are `17+0`, `17+1` and so on.
        let id: TaskId = id.trim_end_matches("+0").parse().ok()?;
        let hold = Hold { user: reason == "JobHeldUser", system: reason == "JobHeldAdmin" };
        // sacct adds "by" and a user's number.
        let state = state_of(state.split(' ').next()?, reason);
        let nodes = match nodes.as_str() {
            "" | "None assigned" => Vec::new(),
            list => muster_job::expand_host_names(list).unwrap_or_default(),
        };
        let has_started = state >= TaskState::Running && !nodes.is_empty();
        let view = TaskView {
            id,
            user: user.clone(),
            name: name.clone(),
            step_name: "0".into(),
            class: partition.clone(),
            partition: partition.clone(),
            account: Some(account.clone()).filter(|it| !["", "(null)"].contains(&it.as_str())),
            state,
            hold: if state == TaskState::Held { hold } else { Hold::default() },
            priority: (50 - number(14).unwrap_or(0)).clamp(0, 100) as u8,
            ranks: number(13).map_or(1, |ranks| ranks.max(1) as u32),
            time_limit_seconds: seconds_of(limit),
            submitted_at_ms: time_ms(submit).unwrap_or(0),
            started_at_ms: time_ms(start).filter(|_| has_started),
            ended_at_ms: time_ms(end).filter(|_| state.has_ended()),
            nodes,
            restarts: number(15).unwrap_or(0) as u32,
            status: status_of(code).filter(|_| has_started && state.has_ended()),
            ..TaskView::default()
        };
        Some(Row {
            view,
            expected_start_ms: time_ms(start),
            user_id: number(16),
            reason: reason.clone(),
        })
    }

    /// Words that follow "job 17".
    pub fn waits_for(&self) -> String {
        let words = match self.reason.as_str() {
            "None" => return "waits for Slurm's scheduler to look at it".into(),
            "Resources" => "waits for nodes to be free",
            "Priority" => "waits behind jobs of higher priority",
            "Dependency" => "waits for the steps or jobs that it depends on",
            "BeginTime" => "waits for its start date",
            "JobHeldUser" => "is held until you release it",
            "JobHeldAdmin" => "is held until an administrator releases it",
            "JobArrayTaskLimit" => "waits for other elements of its array to end",
            "PartitionTimeLimit" => "asks for more time than its partition allows",
            "PartitionNodeLimit" => "asks for more nodes than its partition allows",
            _ => "waits",
        };
        format!("{words} (Slurm says {})", self.reason)
    }
}

fn state_of(state: &str, reason: &str) -> TaskState {
    match (state, reason) {
        ("PENDING", "JobHeldUser" | "JobHeldAdmin") => TaskState::Held,
        ("PENDING", "BeginTime") => TaskState::Deferred,
        ("PENDING", "Dependency" | "DependencyNeverSatisfied") => TaskState::Blocked,
        ("PENDING" | "REQUEUED" | "REQUEUE_FED", _) => TaskState::Waiting,
        ("REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT", _) => TaskState::Held,
        ("COMPLETED", _) => TaskState::Finished,
        ("FAILED", _) => TaskState::Failed,
        ("CANCELLED", "DependencyNeverSatisfied") => TaskState::NotRun,
        ("CANCELLED" | "REVOKED", _) => TaskState::Cancelled,
        ("TIMEOUT" | "DEADLINE", _) => TaskState::TimedOut,
        ("OUT_OF_MEMORY", _) => TaskState::OutOfMemory,
        ("NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED", _) => TaskState::Lost,
        // It is starting, suspended or being cleaned up after, and so still has its nodes.
        _ => TaskState::Running,
    }
}

/// From `status:signal`, or from the number that wait(2) gives.
fn status_of(code: &str) -> Option<u8> {
    let (status, signal): (u32, u32) = match code.split_once(':') {
        Some((status, signal)) => (status.parse().ok()?, signal.parse().ok()?),
        None => code.parse().ok().map(|code: u32| (code >> 8, code & 0x7f))?,
    };
    u8::try_from(if signal == 0 { status } else { 128 + signal }).ok()
}

/// From `[days-][hours:]minutes:seconds`.
fn seconds_of(limit: &str) -> Option<u64> {
    let (days, clock) = limit.split_once('-').unwrap_or(("0", limit));
    let seconds = clock.split(':').try_fold(0, |sum, it| Some(sum * 60 + it.parse::<u64>().ok()?));
    Some(days.parse::<u64>().ok()? * 86_400 + seconds?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_accounts_tell_how_jobs_ended() {
        let text = "7_2|FAILED|None|3:0|ann|two\nlines|all||1-02:00:00|10|20|30|n[1-2]|\n\
                    8|CANCELLED by 1000|None|0:0|ann|b|all|lab|UNLIMITED|10|None|30|None assigned|\n\
                    9|TIMEOUT|None|0:15|ann|c|all|lab|10:00|10|20|30|n1|\n";
        let views = Vec::from_iter(parse(text, "|", 13).into_iter().map(|row| row.view));
        let facts =
            |it: &TaskView| (it.id.to_string(), it.code(), it.status, it.time_limit_seconds);
        let expected = [
            ("7_2".to_owned(), Some(3), Some(3), Some(93_600)),
            ("8".to_owned(), Some(muster_batch::REMOVED), None, None),
            ("9".to_owned(), Some(124), Some(143), Some(600)),
        ];
        assert_eq!(Vec::from_iter(views.iter().map(facts)), expected);
        assert_eq!((&*views[0].name, views[0].nodes.join(" ")), ("two lines", "n1 n2".into()));
    }
}
