//! The script that Slurm runs for a step: its options, its facts as bash, and then `wrapper.bash`. Pure.

use std::path::Path;

use muster_batch::{Command, Layout, ProcessLimit, Submission, Text};
use muster_tree::quoted;

use super::options::is_settled;

/// What LoadLeveler's last release has in `LOADL_ACTIVE`.
const LOADLEVELER_VERSION: &str = "5.1.0.0";

/// `ulimit`'s flag for each resource, and its unit.
const LIMITS: [(&str, char, u64); 11] = [
    ("as", 'v', 1024),
    ("core", 'c', 1024),
    ("cpu", 't', 1),
    ("data", 'd', 1024),
    ("fsize", 'f', 1024),
    ("locks", 'x', 1),
    ("memlock", 'l', 1024),
    ("nofile", 'n', 1),
    ("nproc", 'u', 1),
    ("rss", 'm', 1024),
    ("stack", 's', 1024),
];

pub struct Wrapper<'a> {
    pub submission: &'a Submission,
    pub step: usize,
    /// The first step has yet to be given it.
    pub job: Option<u64>,
    pub options: &'a [Text],
    pub guard: &'a str,
    pub token: &'a str,
    /// The folder of the cluster's records.
    pub store: &'a Path,
    /// The folder of Slurm's commands.
    pub tools: &'a Path,
    pub login_shell: &'a Path,
}

#[derive(Default)]
struct Script(Vec<u8>);

impl Wrapper<'_> {
    pub fn text(&self) -> Vec<u8> {
        let (plan, payload) = (&self.submission.plan, &self.submission.payload);
        let (step, command) = (&plan.steps[self.step], &payload.commands[self.step]);
        let mut script = Script::default();
        // With -p, the functions and start-up files of the user's environment are left to the job.
        script.code("#!/bin/bash -p\n#SBATCH");
        self.options.iter().for_each(|word| script.option(word));
        let job =
            self.job.map_or("${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}".into(), |it| it.to_string());
        script.code(&format!("\nmuster_job={job}\nmuster_step={}\n", self.step));
        script.code("muster_index=${SLURM_ARRAY_TASK_ID:-0}\n");
        script.code(&format!("muster_mask={:03o}\n", payload.file_mask & 0o777));
        script.set("muster_token", &self.token.into());
        script.set("muster_store", &self.store.into());
        script.set("muster_tools", &self.tools.into());
        let soft_seconds = step.time_limit.soft_seconds.map(|seconds| seconds.max(1).to_string());
        script.set("muster_soft_seconds", &Text::from(&soft_seconds.unwrap_or_default()));

        // Slurm has seen to those that the file's own options name.
        let places = [
            ("muster_folder", "--chdir", Some(&command.folder)),
            ("muster_input", "--input", command.input.as_ref()),
            ("muster_output", "--output", command.output.as_ref()),
            ("muster_error", "--error", command.error.as_ref().or(command.output.as_ref())),
        ];
        for (name, option, path) in places {
            let follows_output = option == "--error" && path == command.output.as_ref();
            let is_slurms = is_settled(&payload.slurm_words, option)
                || (follows_output && is_settled(&payload.slurm_words, "--output"));
            script.set(name, path.filter(|_| !is_slurms).unwrap_or(&Text::default()));
        }

        script.code(&format!("muster_guard() {{\n:\n{}}}\nmuster_start() {{\n", self.guard));
        self.variables(&mut script, command);
        self.start(&mut script, command);
        script.code("}\n");
        script.code(include_str!("wrapper.bash"));
        script.0
    }

    /// `wrapper.bash` sets those that tell of the nodes.
    fn variables(&self, script: &mut Script, command: &Command) {
        let plan = &self.submission.plan;
        let step = &plan.steps[self.step];
        let host = plan.origin.split('.').next().unwrap_or_default();
        let file = |path: Option<&Text>| path.cloned().unwrap_or("/dev/null".into());
        let arguments = Vec::from_iter(command.arguments.iter().map(|it| &it.0[..])).join(&b' ');
        let (number, id) = match (&plan.array, plan.steps.len()) {
            (Some(_), _) => (Text::INDEX.into(), format!("{}_{}", Text::JOB, Text::INDEX)),
            (None, 1) => (self.step.to_string(), Text::JOB.into()),
            (None, _) => (self.step.to_string(), format!("{}.{}", Text::JOB, self.step)),
        };
        let kind = if step.layout == Layout::Serial { "SERIAL" } else { "PARALLEL" };
        let variables = [
            (muster_job::JOB_VARIABLE, Text::from(&id)),
            ("LOADLBATCH", "yes".into()),
            ("LOADL_ACTIVE", LOADLEVELER_VERSION.into()),
            ("LOADL_JOB_NAME", plan.name.clone()),
            ("LOADL_STEP_ID", Text::from(&format!("{host}.{}.{number}", Text::JOB))),
            ("LOADL_STEP_NAME", Text::from(&step.name)),
            ("LOADL_STEP_NUMBER", Text::from(&number)),
            ("LOADL_STEP_GROUP", step.group.as_deref().unwrap_or("No_Group").into()),
            ("LOADL_STEP_ACCT", step.account.as_deref().unwrap_or_default().into()),
            ("LOADL_STEP_TYPE", kind.into()),
            ("LOADL_STEP_ARGS", Text(arguments)),
            ("LOADL_STEP_IN", file(command.input.as_ref())),
            ("LOADL_STEP_OUT", file(command.output.as_ref())),
            ("LOADL_STEP_ERR", file(command.error.as_ref().or(command.output.as_ref()))),
            ("LOADL_STEP_INITDIR", command.folder.clone()),
            ("LOADL_STEP_NICE", "0".into()),
        ];
        let class = step.class.as_ref().map(|class| ("LOADL_STEP_CLASS", Text::from(class)));
        let program = command.program.clone().map(|program| ("LOADL_STEP_COMMAND", program));
        let index = plan.array.as_ref().map(|_| ("MUSTER_ARRAY_INDEX", Text::INDEX.into()));
        for (name, value) in variables.into_iter().chain(class).chain(program).chain(index) {
            script.export(&name.into(), &value);
        }
        for (name, value) in &command.variables {
            value.iter().filter(|it| it.0.contains(&0)).for_each(|it| script.export(name, it));
        }
    }

    fn start(&self, script: &mut Script, command: &Command) {
        let payload = &self.submission.payload;
        let text = payload.script.as_ref().map_or(&[][..], |text| &text.0);
        if command.program.is_none() {
            script.code("printf %s");
            script.word(&Text(text.to_vec()));
            script.code(" > \"$muster_scratch/script\" || exit 125\n");
        }
        script.code("umask \"$muster_mask\"\n");
        command.limits.iter().for_each(|limit| script.limit(limit));
        script.code("exec --");
        match &command.program {
            Some(program) => script.word(program),
            // Its interpreter is named, because a folder for temporary files may not run programs.
            None => {
                let shell = command.shell.clone().unwrap_or(self.login_shell.into());
                interpreter(text).unwrap_or(vec![shell]).iter().for_each(|it| script.word(it));
                script.code(" \"$muster_scratch/script\"");
            }
        }
        command.arguments.iter().for_each(|argument| script.word(argument));
        script.code("\n");
    }
}

/// The program of a `#!` line and its one argument, as the kernel reads them.
fn interpreter(script: &[u8]) -> Option<Vec<Text>> {
    let line = script.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?.trim_ascii();
    let words = line.splitn(2, u8::is_ascii_whitespace).map(|it| Text(it.trim_ascii().to_vec()));
    (!line.is_empty()).then(|| words.collect())
}

impl Script {
    fn code(&mut self, code: &str) {
        self.0.extend(code.bytes());
    }

    /// One word of an `#SBATCH` line.
    fn option(&mut self, word: &Text) {
        self.code(" \"");
        for &byte in &word.0 {
            match byte {
                b'"' | b'\\' => self.0.extend([b'\\', byte]),
                0 | b'\n' | b'\r' => self.0.push(b' '),
                _ => self.0.push(byte),
            }
        }
        self.code("\"");
    }

    /// `text` as text, but for its marks. sbatch refuses a script with a carriage return in it.
    fn quote(&mut self, text: &Text) {
        for (number, mut part) in text.0.split(|&byte| byte == 0).enumerate() {
            if let Some((mark, rest)) = part.split_first().filter(|_| number > 0) {
                self.code(if *mark == b'j' { "\"$muster_job\"" } else { "\"$muster_index\"" });
                part = rest;
            }
            let pieces = Vec::from_iter(part.split(|&byte| byte == b'\r').map(quoted));
            self.0.extend(pieces.join(&br"$'\r'"[..]));
        }
    }

    fn word(&mut self, text: &Text) {
        self.code(" ");
        self.quote(text);
    }

    fn set(&mut self, name: &str, value: &Text) {
        self.code(&format!("{name}="));
        self.quote(value);
        self.code("\n");
    }

    fn export(&mut self, name: &Text, value: &Text) {
        // bash would work out what stands in brackets after a name.
        if name.0.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            self.code("export");
            self.word(&Text([&name.0[..], b"=", &value.0].concat()));
            self.code("\n");
        }
    }

    fn limit(&mut self, limit: &ProcessLimit) {
        let Some((_, flag, unit)) = LIMITS.iter().find(|it| it.0 == limit.resource) else { return };
        let [hard, soft] = [limit.hard, limit.soft]
            .map(|value| value.map_or("unlimited".into(), |it| it.div_ceil(*unit).to_string()));
        self.code(&format!("muster_limit -{flag} {hard} {soft}\n"));
    }
}
