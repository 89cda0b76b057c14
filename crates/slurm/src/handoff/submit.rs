//! Gives each step of a job to sbatch.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use muster_batch::{Dependency, Rejection, Submission, TaskId, TaskState, Text};
use tempfile::NamedTempFile;

use super::dependency::{Earlier, terms};
use super::options::{Options, is_settled};
use super::record::{FORMAT, Record};
use super::wrapper::Wrapper;
use super::{Error, Handoff, Result, commands, environment, fresh_token, now_ms};

/// Words in sbatch's refusals, and the field of a step that each is about.
const FAULTS: [(&str, &str); 12] = [
    ("account", "account"),
    ("invalid partition", "class"),
    ("qos", "class"),
    ("time limit", "time_limit"),
    ("feature", "requirements"),
    ("node name", "requirements"),
    ("temporary disk", "requirements"),
    ("memory", "memory_bytes"),
    ("gres", "gpus"),
    ("dependency", "dependency"),
    ("node", "layout"),
    ("processors", "layout"),
];

/// A job on its way.
struct Attempt<'a> {
    handoff: &'a Handoff,
    submission: &'a Submission,
    only_check: bool,
    path: &'a [&'a Path],
    /// The folder of Slurm's commands.
    tools: &'a Path,
    earlier: BTreeMap<u64, Earlier>,
    token: String,
    slurm_ids: Vec<u64>,
    left_out: Vec<String>,
    warnings: &'a mut Vec<String>,
}

impl Handoff {
    /// Returns the job's number, or 0 if it is `only_check`ed. Either all its steps are queued or
    /// none is. `folders` are added to the job's `PATH`.
    pub fn submit(
        &self,
        submission: &Submission,
        only_check: bool,
        folders: &[&Path],
        warnings: &mut Vec<String>,
    ) -> Result<std::result::Result<u64, Rejection>> {
        if submission.payload.script.as_ref().is_some_and(|script| script.0.contains(&0)) {
            let reason = "Slurm cannot run a script that holds a zero byte".into();
            return Ok(Err(Rejection { step: 0, field: String::new(), reason }));
        }
        self.store.prepare()?;
        let tools = tools_folder();
        let is_usual = ["/usr/bin", "/bin"].map(Path::new).contains(&&*tools);
        let path = Vec::from_iter(folders.iter().copied().chain((!is_usual).then_some(&*tools)));
        let mut submission = submission.clone();
        self.name_outputs(&mut submission);
        let mut attempt = Attempt {
            handoff: self,
            submission: &submission,
            only_check,
            path: &path,
            tools: &tools,
            earlier: self.earlier_jobs(&submission)?,
            token: fresh_token(),
            slurm_ids: Vec::new(),
            left_out: Vec::new(),
            warnings,
        };
        let outcome = attempt.run();
        if !matches!(outcome, Ok(Ok(_))) && !only_check && !attempt.slurm_ids.is_empty() {
            commands::run("scancel", attempt.slurm_ids.iter().map(u64::to_string))?;
        }
        outcome
    }

    /// Output that has no file of its own goes beside the job's record.
    fn name_outputs(&self, submission: &mut Submission) {
        let index = submission.plan.array.as_ref().map(|_| format!("_{}", Text::INDEX));
        for (step, command) in submission.payload.commands.iter_mut().enumerate() {
            let name = format!("{}/{step}{}.log", Text::JOB, index.as_deref().unwrap_or_default());
            command.output.get_or_insert_with(|| Text::from(&self.store.0.join(name)));
        }
    }

    fn earlier_jobs(&self, submission: &Submission) -> Result<BTreeMap<u64, Earlier>> {
        let dependencies = submission.plan.steps.iter().flat_map(|step| &step.dependency);
        let ids = dependencies.flat_map(Dependency::leaves).filter_map(|leaf| match *leaf {
            Dependency::Job { job, .. } => Some(TaskId { job, ..TaskId::default() }),
            _ => None,
        });
        let mut jobs = BTreeMap::<u64, Earlier>::new();
        for task in self.covered(&Vec::from_iter(ids))? {
            let earlier = jobs.entry(task.view.id.job).or_default();
            match task.view.state {
                TaskState::Finished => {}
                state if state.has_ended() => earlier.has_failed = true,
                _ => _ = earlier.live.insert(task.slurm_id),
            }
        }
        Ok(jobs)
    }
}

impl Attempt<'_> {
    fn run(&mut self) -> Result<std::result::Result<u64, Rejection>> {
        let steps = &self.submission.plan.steps;
        for step in 0..steps.len() {
            match self.submit_step(step)? {
                Ok(slurm_id) => self.slurm_ids.push(slurm_id),
                Err((field, reason)) => {
                    return Ok(Err(Rejection { step, field: field.into(), reason }));
                }
            }
        }
        if !self.left_out.is_empty() {
            let list = self.left_out.join("; ");
            self.warnings.push(format!("Slurm has no way to say this, so it is left out: {list}"));
        }
        if self.only_check {
            return Ok(Ok(0));
        }
        let mut submission = self.submission.clone();
        submission.payload.environment.clear();
        let record = Record {
            format: FORMAT,
            token: self.token.clone(),
            submitted_at_ms: now_ms(),
            slurm_ids: self.slurm_ids.clone(),
            submission,
            folder: PathBuf::new(),
        };
        self.handoff.store.write(&record)?;
        let free = (0..steps.len()).filter(|&step| steps.len() > 1 && !self.stays_held(step));
        let free = Vec::from_iter(free.map(|step| self.slurm_ids[step].to_string()));
        if !free.is_empty() {
            commands::run("scontrol", ["release", &free.join(",")])?;
        }
        Ok(Ok(record.job()))
    }

    fn stays_held(&self, step: usize) -> bool {
        let hold = self.submission.plan.steps[step].hold;
        hold.user || hold.system || is_settled(&self.submission.payload.slurm_words, "--hold")
    }

    /// Slurm's id for it, or the field at fault and why.
    fn submit_step(
        &mut self,
        step: usize,
    ) -> Result<std::result::Result<u64, (&'static str, String)>> {
        let Attempt { handoff, submission, .. } = *self;
        let (steps, payload) = (&submission.plan.steps, &submission.payload);
        // The file's own option may say more than we have read in it.
        let is_theirs = steps.len() == 1 && is_settled(&payload.slurm_words, "--dependency");
        let terms = match terms(steps, &self.slurm_ids, &self.earlier) {
            _ if is_theirs => Default::default(),
            Ok(terms) => terms,
            Err(reason) => return Ok(Err(("dependency", reason))),
        };
        let options = Options::of(submission, step, &handoff.names, now_ms());
        add_new(&mut self.left_out, options.left_out);
        let wrapper = Wrapper {
            submission,
            step,
            job: self.slurm_ids.first().copied(),
            options: &options.words,
            guard: &terms.guard,
            token: &self.token,
            store: &handoff.store.0,
            tools: self.tools,
            login_shell: &handoff.submitter.shell,
        };
        let script = self.private_file(&wrapper.text())?;
        let variables = environment::file(submission, step, &handoff.submitter, self.path);
        let variables = self.private_file(&variables)?;

        let mut arguments = ["--parsable", "--ignore-pbs"].map(OsString::from).to_vec();
        // No step starts until all have been accepted.
        if self.only_check {
            arguments.push("--test-only".into());
        } else if steps.len() > 1 || self.stays_held(step) {
            arguments.push("--hold".into());
        }
        if !self.only_check && !terms.for_slurm.is_empty() {
            arguments.push(format!("--dependency={}", terms.for_slurm).into());
            arguments.push("--kill-on-invalid-dep=yes".into());
        }
        arguments.extend(["--export-file".into(), variables.path().into(), script.path().into()]);
        match commands::run_with_remarks("sbatch", arguments) {
            Ok(_) if self.only_check => Ok(Ok(0)),
            Ok((answer, remarks)) => {
                add_new(self.warnings, remarks.iter().map(|it| format!("Slurm says: {it}")));
                self.read_id(&answer).map(Ok)
            }
            Err(Error::Failed { words, .. }) if !words.contains("Unable to contact") => {
                Ok(Err(self.refusal(step, &words)))
            }
            Err(error) => Err(error),
        }
    }

    /// sbatch prints `ID` or `ID;CLUSTER`, after whatever a site's filters have to say.
    fn read_id(&mut self, answer: &str) -> Result<u64> {
        let line = answer.lines().last().unwrap_or_default().trim();
        let (id, cluster) = line.split_once(';').unwrap_or((line, &self.handoff.cluster));
        if cluster != self.handoff.cluster {
            let warning =
                format!("the job went to the cluster {cluster}, where muster cannot follow it");
            add_new(self.warnings, [warning]);
        }
        let words = format!("it printed {line:?} for the job's id; see squeue for the job");
        id.parse().or(Err(Error::Failed { program: "sbatch", words }))
    }

    fn refusal(&self, step: usize, words: &str) -> (&'static str, String) {
        let lower = words.to_lowercase();
        let field = FAULTS.iter().find(|fault| lower.contains(fault.0)).map_or("", |fault| fault.1);
        let mut reason = format!("Slurm refuses the job: {words}");
        if lower.contains("invalid partition")
            && let Ok(partitions) = commands::partitions()
        {
            let class = self.submission.plan.steps[step].class.as_deref().unwrap_or_default();
            let known = partitions.iter().chain(self.handoff.names.classes.keys());
            let known = Vec::from_iter(known.map(String::as_str));
            reason += &format!("\n  the classes are: {}", known.join(", "));
            reason += &match muster_cluster::nearest(class, known) {
                Some(name) if name != class => format!("\n  did you mean {name}?"),
                _ => "\n  [slurm.classes] in settings.toml gives a class its partition".into(),
            };
        }
        (field, reason)
    }

    fn private_file(&self, bytes: &[u8]) -> Result<NamedTempFile> {
        let folder = &self.handoff.store.0;
        let file =
            NamedTempFile::new_in(folder).and_then(|mut it| it.write_all(bytes).map(|()| it));
        file.map_err(|cause| Error::Writing { path: folder.clone(), cause })
    }
}

/// Many sites put Slurm's commands on the `PATH` only in a login shell.
fn tools_folder() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let has_slurm =
        |it: &PathBuf| it.is_absolute() && muster_prefix::is_executable(&it.join("squeue"));
    std::env::split_paths(&path).find(has_slurm).unwrap_or("/usr/bin".into())
}

fn add_new(list: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
