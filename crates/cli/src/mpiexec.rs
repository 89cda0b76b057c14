//! `mpiexec` and `mpirun`: the command line that other MPIs' users and scripts know.
//!
//! Its flags are words after one dash or two, and it repeats after each `:`, so it is not clap's.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use muster_job::{Program, parse_timeout};

use crate::launch::Launch;
use crate::program::MpiChoice;
use crate::run::parse_rank_count;
use crate::shell;

/// The status that clap, and so `muster run`, gives a wrong command line.
const USAGE_FAILURE: u8 = 2;

const HELP: &str = "\
[FLAGS] PROGRAM [ARGS...] [: [FLAGS] PROGRAM [ARGS...]]...

Runs programs as one parallel job. A flag takes one dash or two.

For the program that follows:
  -n N, -np N           how many ranks run it (by default 1, or the hosts' slots)
  -env NAME VALUE       set a variable

For the whole job:
  -hosts LIST, -host LIST, -H LIST
                        run on these hosts, such as a,b:4
  -f FILE, -hostfile FILE, -machinefile FILE
                        run on the hosts in this file
  -ppn K, -npernode K, -N K
                        start this many ranks on each host
  -usize N              the value of MPI_UNIVERSE_SIZE
  -wdir FOLDER          start the ranks in this folder
  -genv NAME VALUE      set a variable
  -x NAME[=VALUE]       the same; every variable is passed on anyway
  -l, -prepend-rank, -tag-output
                        start each line of output with its rank
  -bind-to auto|core|socket|none
  -mpi auto|muster|own
  -timeout TIME         as for `muster run`
  -help, -version

Accepted, and never needed:
  -oversubscribe, -allow-run-as-root, -use-hwthread-cpus, -genvall, -mca NAME VALUE
";

type Variables = Vec<(OsString, OsString)>;

enum Request {
    Job(Box<Launch>),
    Help,
    Version,
}

/// Does what `arguments` ask of the command called `name`.
pub fn run(name: &str, arguments: &[OsString]) -> Result<ExitCode> {
    match parse(arguments) {
        Ok(Request::Job(launch)) => launch.run(),
        Ok(Request::Help) => shell::print(format!("Usage: {name} {HELP}").as_bytes()),
        Ok(Request::Version) => {
            shell::print(format!("{name} (muster) {}\n", env!("CARGO_PKG_VERSION")).as_bytes())
        }
        Err(error) => {
            eprintln!("error: {error:#}; see `{name} -help`");
            Ok(ExitCode::from(USAGE_FAILURE))
        }
    }
}

fn parse(arguments: &[OsString]) -> Result<Request> {
    let (mut launch, mut shared) = (Launch::default(), Variables::new());
    let Launch { spec, size_is_given, per_node, hosts, mpi, folder, universe_size, .. } =
        &mut launch;
    for part in arguments.split(|argument| argument == ":") {
        let mut words = Words(part.iter());
        let mut program = Program { rank_count: 1, ..Program::default() };
        while let Some(flag) = words.flag() {
            let mut value = || words.text(&flag);
            let invalid = || format!("wrong value for {flag}");
            match flag.trim_start_matches('-') {
                "" => break,
                "n" | "np" => {
                    program.rank_count = value()?.parse().with_context(invalid)?;
                    *size_is_given = true;
                }
                "hosts" | "host" | "H" => set_once(&mut hosts.hosts, value()?, &flag)?,
                "f" | "hostfile" | "machinefile" => {
                    set_once(&mut hosts.hostfile, words.word(&flag)?.into(), &flag)?
                }
                "ppn" | "npernode" | "N" => {
                    set_once(per_node, value()?.parse().with_context(invalid)?, &flag)?
                }
                "wdir" | "wd" => set_once(folder, words.word(&flag)?.into(), &flag)?,
                "usize" => {
                    let size = parse_rank_count(&value()?).map_err(anyhow::Error::msg);
                    *universe_size = Some(size.with_context(invalid)?);
                }
                "bind-to" => spec.binding = value()?.parse().with_context(invalid)?,
                "timeout" => spec.timeout = Some(parse_timeout(&value()?).with_context(invalid)?),
                "mpi" => {
                    let choice = MpiChoice::from_str(&value()?, false);
                    *mpi = choice.map_err(|_| anyhow!("{flag} takes auto, muster or own"))?;
                }
                "l" | "prepend-rank" | "tag-output" => spec.label = true,
                "env" => program.environment.push(words.pair(&flag)?),
                "genv" => shared.push(words.pair(&flag)?),
                "x" => shared.extend(split_assignment(&words.word(&flag)?)),
                "mca" => drop(words.pair(&flag)?),
                "oversubscribe" | "allow-run-as-root" | "use-hwthread-cpus" | "genvall" => {}
                "h" | "help" => return Ok(Request::Help),
                "V" | "version" => return Ok(Request::Version),
                _ => bail!("unknown flag {flag}"),
            }
        }
        program.executable = words.0.next().context("a program is missing")?.clone();
        program.arguments = words.0.cloned().collect();
        spec.programs.push(program);
    }
    for program in &mut spec.programs {
        program.environment.splice(..0, shared.iter().cloned());
    }
    spec.validate()?;
    *size_is_given |= spec.programs.len() > 1;
    if hosts.hosts.is_some() && hosts.hostfile.is_some() {
        bail!("give either a list of hosts or a host file");
    }
    Ok(Request::Job(Box::new(launch)))
}

fn set_once<T: PartialEq>(setting: &mut Option<T>, value: T, flag: &str) -> Result<()> {
    if setting.as_ref().is_some_and(|earlier| *earlier != value) {
        bail!("{flag} is for the whole job, and cannot have two values");
    }
    *setting = Some(value);
    Ok(())
}

/// What is left of one program's part of the command line.
struct Words<'a>(std::slice::Iter<'a, OsString>);

impl Words<'_> {
    fn flag(&mut self) -> Option<String> {
        self.0.as_slice().first().filter(|word| word.as_bytes().starts_with(b"-"))?;
        self.0.next().map(|flag| flag.to_string_lossy().into_owned())
    }

    fn word(&mut self, flag: &str) -> Result<OsString> {
        self.0.next().cloned().with_context(|| format!("{flag} lacks a value"))
    }

    fn text(&mut self, flag: &str) -> Result<String> {
        Ok(self.word(flag)?.to_string_lossy().into_owned())
    }

    /// `NAME VALUE`, or `NAME=VALUE`, which MPICH takes too.
    fn pair(&mut self, flag: &str) -> Result<(OsString, OsString)> {
        let name = self.word(flag)?;
        split_assignment(&name).map_or_else(|| Ok((name, self.word(flag)?)), Ok)
    }
}

fn split_assignment(word: &OsString) -> Option<(OsString, OsString)> {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
    let mut part = || parts.next().map(|bytes| OsString::from_vec(bytes.to_vec()));
    part().zip(part())
}
