//! Sorts the words of `#SBATCH` lines into options and their values.

use std::collections::HashMap;

use super::Sources;
use super::lines::SlurmLine;
use super::messages::{Problem, Warnings, is_not, printable, suggestion};

/// Those that work and need a value.
const VALUED: &str = "account array begin chdir comment constraint cpus-per-task dependency error \
    exclude export gpus gpus-per-node gres input job-name mail-type mail-user mem mem-per-cpu \
    nodelist nodes ntasks ntasks-per-node output partition qos time";
/// Those that work and need none.
const SWITCHES: [&str; 4] = ["exclusive", "hold", "no-requeue", "requeue"];
/// Short and older names.
const ALIASES: &str = "-A=account -a=array -b=begin -C=constraint -c=cpus-per-task -D=chdir \
    -d=dependency -e=error -G=gpus -H=hold -i=input -J=job-name -N=nodes -n=ntasks -o=output \
    -p=partition -q=qos -t=time -w=nodelist -x=exclude --tasks-per-node=ntasks-per-node \
    --workdir=chdir";

fn known() -> impl Iterator<Item = &'static str> {
    VALUED.split(' ').chain(SWITCHES)
}

/// The option that `name` stands for. A long one may be cut short.
fn resolve(name: &str) -> Option<&'static str> {
    let mut aliases = ALIASES.split(' ').filter_map(|it| it.split_once('='));
    if let Some((_, option)) = aliases.find(|(alias, _)| *alias == name) {
        return Some(option);
    }
    let long = name.strip_prefix("--")?;
    match Vec::from_iter(known().filter(|it| it.starts_with(long)))[..] {
        [only] => Some(only),
        ref several => several.iter().copied().find(|it| *it == long),
    }
}

/// The last value of each option, with its line.
pub(super) struct Options<'a> {
    values: HashMap<&'static str, (usize, &'a [u8])>,
    warnings: &'a mut Warnings,
    pub sources: Sources,
}

impl<'a> Options<'a> {
    pub fn read(lines: &'a [SlurmLine], warnings: &'a mut Warnings) -> Result<Self, Problem> {
        let mut options = Options { values: HashMap::new(), warnings, sources: Sources::new() };
        for (line, words) in lines {
            options.read_line(*line, words).map_err(|cause| Problem::at(*line, cause))?;
        }
        Ok(options)
    }

    fn read_line(&mut self, line: usize, words: &'a [Vec<u8>]) -> Result<(), String> {
        let mut words = words.iter().map(Vec::as_slice).peekable();
        while let Some(word) = words.next() {
            let (name, attached) = match word {
                [b'-', b'-', ..] => match word.iter().position(|&byte| byte == b'=') {
                    Some(sign) => (&word[..sign], Some(&word[sign + 1..])),
                    None => (word, None),
                },
                [b'-', _, rest @ ..] => (&word[..2], Some(rest).filter(|it| !it.is_empty())),
                b"hetjob" | b"packjob" => (word, None),
                _ => {
                    return Err(is_not(
                        word,
                        "an option: write --name=value, with quotes around any blank",
                    ));
                }
            };
            let name = printable(name);
            match resolve(&name) {
                Some("no-requeue") => _ = self.values.insert("requeue", (line, b"no")),
                Some(option) if SWITCHES.contains(&option) => {
                    _ = self.values.insert(option, (line, b"yes"))
                }
                Some(option) => {
                    let value = attached.or_else(|| words.next());
                    let value = value.ok_or_else(|| format!("{name} needs a value"))?;
                    self.values.insert(option, (line, value));
                }
                None => {
                    words.next_if(|next| attached.is_none() && !next.starts_with(b"-"));
                    if !self.warnings.is_full() {
                        let near = suggestion(name.trim_start_matches('-'), known());
                        self.warnings.add(line, format!("#SBATCH {name} is ignored{near}"));
                    }
                }
            }
        }
        Ok(())
    }

    /// The value of `option`, which sets `field`.
    pub fn bytes(&mut self, option: &str, field: &'static str) -> Option<&'a [u8]> {
        let (line, value) = *self.values.get(option).filter(|(_, value)| !value.is_empty())?;
        self.sources.entry(field).or_insert(line);
        Some(value)
    }

    pub fn string(&mut self, option: &str, field: &'static str) -> Option<String> {
        self.bytes(option, field).map(|value| String::from_utf8_lossy(value).into_owned())
    }

    pub fn parsed<Value>(
        &mut self,
        option: &str,
        field: &'static str,
        parse: impl FnOnce(&str) -> Result<Value, String>,
    ) -> Result<Option<Value>, Problem> {
        let parsed = self.string(option, field).map(|text| parse(&text)).transpose();
        parsed.map_err(|cause| self.problem(option, &cause))
    }

    pub fn problem(&self, option: &str, cause: &str) -> Problem {
        Problem {
            line: self.values.get(option).map(|(line, _)| *line),
            cause: format!("--{option}: {cause}"),
        }
    }

    pub fn warn(&mut self, option: &str, text: &str) {
        if let Some((line, _)) = self.values.get(option) {
            self.warnings.add(*line, format!("#SBATCH --{option}: {text}"));
        }
    }

    /// Drops `option`, with a warning, if it has one of the `forms` that only Slurm follows.
    pub fn drop_forms(&mut self, option: &str, forms: &[&str]) {
        let value = self.values.get(option).map(|(_, value)| String::from_utf8_lossy(value));
        if let Some(form) = value.and_then(|value| forms.iter().find(|form| value.contains(**form)))
        {
            self.warn(option, &format!("it is ignored, since only Slurm follows `{form}`"));
            self.values.remove(option);
        }
    }
}
