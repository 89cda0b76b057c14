//! `--trace`, `--profile` and `--check`: what a run is to record, and how its ranks get the recorder.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use muster_cluster::parse_bytes;
use muster_job::{JobSpec, PROFILE_VARIABLE, Program, Recording, TRACE_VARIABLE};
use muster_prefix::{Payload, SearchEntries};
use muster_trace::guest::LIBRARY;
use muster_trace::{LIGHTS_VARIABLE, MODE_VARIABLE, Mode};

use crate::program::{runtime, variable};

const LIMIT_VARIABLE: &str = "MUSTER_TRACE_LIMIT";
const NO_SOURCE_VARIABLE: &str = "MUSTER_NO_SOURCE";
const CHECK_VARIABLE: &str = "MUSTER_CHECK";

#[derive(Args, Default)]
#[command(next_help_heading = "Finding where the time goes")]
pub struct RecordFlags {
    /// Record every MPI call in this file, for `muster report`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<PathBuf>,

    /// Sample the ranks' call stacks, and keep those and MPI's totals in this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    profile: Option<PathBuf>,

    /// Record no more events once the trace has this size [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    trace_limit: Option<u64>,

    /// Keep the program's source files out of the trace or the profile
    #[arg(long)]
    no_source: bool,

    /// Find wrong uses of MPI, such as types or collectives that do not match, and end with 125 if there are any
    #[arg(long, conflicts_with = "pty", help_heading = "Finding mistakes")]
    check: bool,
}

impl RecordFlags {
    pub fn tracing(trace: Option<PathBuf>) -> RecordFlags {
        RecordFlags { trace, ..RecordFlags::default() }
    }

    /// A flag beats a variable.
    pub fn apply(&self, spec: &mut JobSpec) -> Result<()> {
        let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let path = |flag: &Option<PathBuf>, name| {
            flag.clone().or(setting(name).map(Into::into)).map(std::path::absolute).transpose()
        };
        let (trace, profile) =
            (path(&self.trace, TRACE_VARIABLE)?, path(&self.profile, PROFILE_VARIABLE)?);
        let is_on = |name| setting(name).is_some_and(|it| it != "0");
        let (traces, profiles) = (trace.is_some(), profile.is_some());
        let withholds_source = self.no_source || is_on(NO_SOURCE_VARIABLE) || !(traces || profiles);
        spec.is_checked |= self.check || is_on(CHECK_VARIABLE);
        let mode = Mode { traces, profiles, withholds_source, checks: spec.is_checked };
        if mode.traces || mode.profiles {
            ensure!(
                trace != profile,
                "--trace and --profile need a file each; the trace then has the samples too"
            );
            let limit = setting(LIMIT_VARIABLE).map(|text| parse_bytes(&text.to_string_lossy()));
            let limit_bytes = self
                .trace_limit
                .or(limit.transpose().context(LIMIT_VARIABLE)?)
                .unwrap_or(Recording::USUAL_LIMIT_BYTES);
            let Program { executable, arguments, .. } = &spec.programs[0];
            let command = [executable]
                .into_iter()
                .chain(arguments)
                .map(|it| it.to_string_lossy().into_owned())
                .collect();
            spec.recording =
                Some(Recording { trace, profile, limit_bytes, withholds_source, command });
        }
        let lights = variable(&spec.programs[0], LIGHTS_VARIABLE);
        let has_lights = lights.and_then(|it| it.to_str()?.trim().parse::<u32>().ok()) > Some(0);
        if spec.recording.is_some() || mode.checks || has_lights {
            let setting: (OsString, OsString) = (MODE_VARIABLE.into(), mode.to_string().into());
            spec.programs.iter_mut().for_each(|program| program.environment.push(setting.clone()));
        }
        Ok(())
    }
}

/// What must come first in the program's variables, if it is to be recorded.
pub fn preload(program: &Program, payload: &Payload) -> Result<SearchEntries> {
    if variable(program, MODE_VARIABLE).is_none() {
        return Ok(Vec::new());
    }
    let folder = runtime(payload)?.folder().to_owned();
    // AddressSanitizer would refuse to start behind another library.
    let sanitizer = ("ASAN_OPTIONS", "verify_asan_link_order=0".into());
    // LD_PRELOAD splits at blanks, and the library's folder would bring muster's MPI along.
    if folder.as_os_str().as_bytes().contains(&b' ') {
        let alone = runtime(payload)?.isolate(LIBRARY)?;
        return Ok(vec![
            ("LD_LIBRARY_PATH", alone.into()),
            ("LD_PRELOAD", LIBRARY.into()),
            sanitizer,
        ]);
    }
    Ok(vec![("LD_PRELOAD", folder.join(LIBRARY).into()), sanitizer])
}
