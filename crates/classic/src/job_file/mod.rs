//! Job files, with LoadLeveler's directives, Slurm's or none, read into a [`Submission`].

mod amounts;
mod describe;
mod environment;
mod expression;
mod keywords;
mod lines;
mod lists;
mod loadleveler;
mod messages;
mod placement;
mod slurm;
mod slurm_options;
#[cfg(test)]
mod tests;
mod times;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use muster_batch::{Command, Step, Submission, Text};

pub use amounts::range as parse_node_range;
pub(crate) use describe::dependency as describe_dependency;
pub use describe::describe;
pub use expression::parse_requirement;
pub use lists::{parse_array, parse_dependency};
pub use messages::Error;
use messages::{Problem, Warnings, printable};
pub use placement::Counts;
pub use times::{parse_slurm_time, parse_start, parse_time_limit};

/// The largest job file. Whoever reads one need read only a byte more.
pub const MAX_JOB_FILE_BYTES: usize = 4 << 20;
/// The most steps in a job.
pub const MAX_STEPS: usize = 1000;
/// The most elements in an array.
pub const MAX_ARRAY_ELEMENTS: u64 = 1_000_000;
/// How deep conditions and variables may nest.
const MAX_NESTING: usize = 32;
/// The most that the values of all steps may come to, with their variables spelled out.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

/// Who submits a file, where and when.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The file's path, as it was given.
    pub file_name: &'a OsStr,
    /// The submitter's folder, as an absolute path.
    pub folder: &'a Path,
    /// The submitter's account.
    pub user: &'a str,
    /// Its home folder.
    pub home: &'a Path,
    /// This machine's name.
    pub host: &'a str,
    /// The submitter's variables.
    pub environment: &'a [(OsString, OsString)],
    /// The submitter's `umask`.
    pub file_mask: u32,
    /// The time, in milliseconds since 1970.
    pub now_ms: u64,
    /// Turns a year, month, day, hour, minute and second in the user's zone into such a time. Months
    /// and days count from 1, and the date is always one of the calendar's.
    pub local_time: &'a dyn Fn([i32; 6]) -> Option<u64>,
    /// The year, month and day in that zone.
    pub today: [i32; 3],
}

/// What a file asks for.
#[derive(Debug, Default)]
pub struct Reading {
    /// The job.
    pub submission: Submission,
    /// The path of its file, for messages.
    pub file_name: String,
    /// What is not followed as it was written, each as `line 3: ...`.
    pub warnings: Vec<String>,
    /// The same of `#SBATCH` lines, which does not apply if the job goes to Slurm.
    pub slurm_warnings: Vec<String>,
    /// One for each step.
    sources: Vec<Sources>,
    texts: BTreeMap<usize, String>,
}

/// The number of the line that set each field of a step.
type Sources = BTreeMap<&'static str, usize>;

impl Reading {
    /// The number and the text of the line that set a field of [`Step`] or [`Command`], or `array`.
    pub fn line_of(&self, step: usize, field: &str) -> Option<(usize, &str)> {
        let number = *self.sources.get(step)?.get(field)?;
        Some((number, self.texts.get(&number)?))
    }

    /// Notes that something else than the file has set that field, in every step.
    pub fn forget_line_of(&mut self, field: &str) {
        self.sources.iter_mut().for_each(|sources| _ = sources.remove(field));
    }

    fn add_step(&mut self, step: Step, command: Command, sources: Sources) {
        self.submission.plan.steps.push(step);
        self.submission.payload.commands.push(command);
        self.sources.push(sources);
    }
}

/// Reads a job file.
pub fn read(bytes: &[u8], setting: &Setting) -> Result<Reading, Error> {
    let plain = lines::plain(bytes).map_err(|cause| Error { cause, ..Error::default() })?;
    let numbered = || (1..).zip(plain.split(|&byte| byte == b'\n'));
    let mut reading = read_plain(&plain, setting).map_err(|Problem { line, cause }| {
        let text = numbered().find(|(number, _)| Some(*number) == line);
        Error { line, text: text.map(|(_, text)| printable(text)).unwrap_or_default(), cause }
    })?;
    reading.file_name = setting.file_name.to_string_lossy().into_owned();
    let used: BTreeSet<usize> = reading.sources.iter().flat_map(Sources::values).copied().collect();
    let used = numbered().filter(|(number, _)| used.contains(number));
    reading.texts = used.map(|(number, text)| (number, printable(text))).collect();
    Ok(reading)
}

fn read_plain(plain: &[u8], setting: &Setting) -> Result<Reading, Problem> {
    let (mut warnings, mut slurm_warnings) = (Warnings::default(), Warnings::default());
    let (script, directives) = lines::directives(plain, &mut warnings)?;
    let slurm_lines = lines::slurm_lines(&script, &mut slurm_warnings)?;
    let mut reading = Reading::default();
    reading.submission.plan.name = Text::from(base_name(setting.file_name));
    reading.submission.plan.origin = setting.host.to_owned();
    if directives.iter().any(lines::Directive::is_well_formed) {
        loadleveler::read(&directives, setting, &mut reading, &mut warnings)?;
        if let Some((line, _)) = slurm_lines.first() {
            let text = "the #SBATCH lines are ignored, since the file has LoadLeveler's directives";
            slurm_warnings.add(*line, text);
        }
    } else if slurm_lines.is_empty() {
        let step = Step { name: "0".to_owned(), restart: true, ..Step::default() };
        let folder = Text::from(setting.folder);
        let command = Command { folder, copies_environment: true, ..Command::default() };
        reading.add_step(step, command, Sources::new());
    } else {
        slurm::read(&slurm_lines, setting, &mut reading, &mut slurm_warnings)?;
    }
    let payload = &mut reading.submission.payload;
    payload.script = Some(Text(script));
    payload.file_mask = setting.file_mask;
    payload.slurm_words = slurm_lines.into_iter().flat_map(|(_, words)| words).map(Text).collect();
    payload.environment = environment::carried(&payload.commands, setting);
    (reading.warnings, reading.slurm_warnings) = (warnings.sorted(), slurm_warnings.sorted());
    Ok(reading)
}

fn base_name(path: &OsStr) -> &OsStr {
    Path::new(path).file_name().unwrap_or(path)
}

/// `path` as seen from `folder`, without the parts that are only a dot.
fn within(folder: &OsStr, path: &[u8]) -> Text {
    Text::from(Path::new(folder).join(OsStr::from_bytes(path)).components().as_path())
}
