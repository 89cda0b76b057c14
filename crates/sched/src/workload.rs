//! Traces in the Standard Workload Format, and their replay through the [`policy`](crate::policy).

mod replay;

pub use replay::{Outcome, replay};

/// Every line of the format has this many numbers.
const FIELDS: usize = 18;

/// No time or size may be larger, so that sums of them cannot overflow. It is 317 years.
const MAX_NUMBER: f64 = 1e10;

/// One job of a trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    /// When it was submitted.
    pub submitted_ms: u64,
    /// How long it ran, but no longer than its estimate.
    pub run_ms: u64,
    /// How long its user said that it might.
    pub estimate_ms: u64,
    /// Its processors.
    pub slots: u64,
    /// Its user's number.
    pub user: i64,
}

/// What a trace holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Trace {
    /// The machine's size, if the header gives it.
    pub slots: Option<u64>,
    /// The jobs that have a run time, an estimate and a size, in the order of their submission.
    pub jobs: Vec<Entry>,
    /// How many others there are.
    pub incomplete: usize,
}

/// A line that is not in the format.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BadLine {
    /// The first is 1.
    pub line: usize,
    /// What is wrong with it.
    pub problem: String,
}

impl Trace {
    /// Reads a whole file.
    pub fn parse(bytes: &[u8]) -> Result<Trace, BadLine> {
        let problem = match bytes {
            [0x1f, 0x8b, ..] => Some("it is compressed; unpack it with gunzip"),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] => {
                Some("it is UTF-16, or not text; save it as UTF-8")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(BadLine { line: 1, problem: problem.to_owned() });
        }
        let text = String::from_utf8_lossy(bytes);
        let (mut trace, mut nodes) = (Trace::default(), None);
        for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
            let line = line.trim_start_matches('\u{feff}');
            let (data, comment) = line.split_once(';').unwrap_or((line, ""));
            if data.trim().is_empty() {
                trace.slots = trace.slots.or(header(comment, "MaxProcs"));
                nodes = nodes.or(header(comment, "MaxNodes"));
                continue;
            }
            match entry(data).map_err(|problem| BadLine { line: index + 1, problem })? {
                Some(job) => trace.jobs.push(job),
                None => trace.incomplete += 1,
            }
        }
        trace.slots = trace.slots.or(nodes);
        trace.jobs.sort_by_key(|job| job.submitted_ms);
        Ok(trace)
    }
}

/// A header's count, after which the sizes of partitions may follow.
fn header(comment: &str, name: &str) -> Option<u64> {
    let (_, value) =
        comment.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    value.split_whitespace().next()?.parse().ok().filter(|&count| count > 0)
}

fn entry(line: &str) -> Result<Option<Entry>, String> {
    let words = Vec::from_iter(line.split_whitespace().take(FIELDS + 1));
    if words.len() != FIELDS {
        let count = line.split_whitespace().count();
        return Err(format!(
            "a job has {FIELDS} numbers with spaces between, and this has {count}; a comment begins with ';'"
        ));
    }
    // The format counts its fields from 1, and has -1 for what is not known.
    let field = |number: usize| {
        let word = words[number - 1];
        word.parse().ok().filter(|value: &f64| value.abs() <= MAX_NUMBER).ok_or_else(|| {
            format!(
                "field {number} must be a number up to {MAX_NUMBER}, and is {:?}",
                format!("{word:.40}")
            )
        })
    };
    let milliseconds = |number| field(number).map(|seconds| (seconds * 1000.0).round() as u64);
    let (allocated, requested) = (field(5)? as u64, field(8)? as u64);
    let estimate_ms = milliseconds(9)?;
    let job = Entry {
        submitted_ms: milliseconds(2)?,
        run_ms: milliseconds(4)?.min(estimate_ms),
        estimate_ms,
        slots: if requested > 0 { requested } else { allocated },
        user: field(12)? as i64,
    };
    Ok((job.run_ms > 0 && job.slots > 0).then_some(job))
}
