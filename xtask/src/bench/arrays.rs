//! Distributed arrays on 2 ranks, beside Rust's sort, NumPy and plain MPI. Then their memory on more ranks.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::table::{figure, verdict};
use super::{Options, timed};
use crate::peers::Peer;

const RANKS: usize = 2;
/// The grid's side, and the sweeps. The small grid shows what the library adds to a sweep.
const JACOBI: [[&str; 2]; 2] = [["7072", "30"], ["200", "50000"]];
const JACOBI_TARGET: f64 = 1.05;
const MEMORY_RANKS: [usize; 4] = [1, 2, 4, 8];
/// The most that a rank's memory may be of its share of what one rank takes alone. That one needs no room for messages.
const MEMORY_TARGET: f64 = 1.25;

/// Its title, and the operation and the data of `bench/arrays.c`.
struct Row(&'static str, &'static str, &'static str);

const ROWS: [Row; 14] = [
    Row("SORT_UP, doubles", "sort", "doubles"),
    Row("SORT_UP, 64-bit integers", "sort", "integers"),
    Row("SORT_UP, 100 distinct keys", "sort", "repeated"),
    Row("GRADE_UP, doubles", "grade", "doubles"),
    Row("SUM_PREFIX", "prefix", "small"),
    Row("SUM", "sum", "small"),
    Row("MAXVAL", "maxval", "doubles"),
    Row("IPARITY", "iparity", "integers"),
    Row("COUNT", "count", "flags"),
    Row("SUM of each of 5,000 columns", "sum-0", "matrix"),
    Row("SUM of each row", "sum-1", "matrix"),
    Row("SUM_SCATTER into 100", "scatter", "repeated"),
    Row("CSHIFT", "shift", "doubles"),
    Row("TRANSPOSE", "transpose", "matrix"),
];

struct Race<'a> {
    shell: &'a Shell,
    muster: &'a Contender,
    options: &'a Options,
    program: PathBuf,
}

/// A round's seconds, and what stands for its result.
type Lap = (f64, String);

pub fn race(shell: &Shell, muster: &Contender, options: &Options) -> Result<()> {
    let race = Race { shell, muster, options, program: muster.program("arrays") };
    muster.compile_with(shell, "bench/arrays.c", &race.program, &["-lhpf".into()])?;
    let sorter = race.program.with_file_name("serial-sort");
    cmd!(shell, "rustc --edition 2024 -C opt-level=3 -o {sorter} bench/serial_sort.rs")
        .quiet()
        .run()?;
    let python = Peer::Mpi4py.install(shell)?.join("bin/python");

    println!(
        "Arrays of {} elements on {RANKS} ranks, in milliseconds: the best of {} rounds (the median).\n\n\
         | | muster | peer | | ratio | target | |\n|---|--:|--:|---|--:|--:|---|",
        options.elements, options.rounds
    );
    for Row(title, operation, data) in ROWS.iter().filter(|row| race.wants(row.0)) {
        let (peer, target, repeats) = match *operation {
            "sort" => ("Rust's stable sort", Some(1.0 / 1.5), "1"),
            "grade" => ("NumPy", None, "1"),
            "scatter" | "shift" | "transpose" => ("NumPy", None, "3"),
            _ => ("NumPy", Some(1.0), "5"),
        };
        let mut theirs = Command::new(if *operation == "sort" { &sorter } else { &python });
        theirs.args((*operation != "sort").then(|| shell.current_dir().join("bench/arrays.py")));
        let mut commands = [race.job(RANKS), theirs];
        for command in &mut commands {
            command.args([operation, data, options.elements.to_string().as_str(), repeats]);
        }
        race.print_row(title, peer, target, commands, |run| {
            Ok((field(&run, 0)?.parse()?, field(&run, 1)?.to_owned()))
        })?;
    }
    if race.wants("Jacobi") {
        race.print_jacobi()?;
    }
    println!();
    if race.wants("memory") {
        race.print_memory()?;
    }
    Ok(())
}

impl Race<'_> {
    fn wants(&self, title: &str) -> bool {
        let Options { rows, .. } = self.options;
        rows.is_empty() || rows.iter().any(|it| title.to_lowercase().contains(&it.to_lowercase()))
    }

    fn job(&self, ranks: usize) -> Command {
        let mut command = self.muster.launcher(ranks, false, false);
        command.arg(&self.program);
        command
    }

    /// The first of the `commands` is muster's. `target` is the most that its time may be of the other's.
    fn print_row(
        &self,
        title: &str,
        peer: &str,
        target: Option<f64>,
        mut commands: [Command; 2],
        read: impl Fn(timed::Run) -> Result<Lap>,
    ) -> Result<()> {
        let (mut times, mut first) = ([Vec::new(), Vec::new()], None);
        for round in 0..usize::from(self.options.rounds) {
            // So that nobody always goes first.
            for turn in [round % 2, 1 - round % 2] {
                let (seconds, result) = read(timed::run(&mut commands[turn])?)?;
                let first = first.get_or_insert_with(|| result.clone());
                ensure!(*first == result, "the results of {title} differ:\n{first}\n{result}");
                times[turn].push(seconds * 1e3);
            }
        }
        let [ours, theirs] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            (times[0], format!("{} ({})", figure(times[0]), figure(times[times.len() / 2])))
        });
        let ratio = ours.0 / theirs.0;
        let judgement = target.map_or("|".into(), |it| format!("{it:.2} | {}", verdict(ratio, it)));
        println!("| {title} | {} | {} | {peer} | {ratio:.2} | {judgement} |", ours.1, theirs.1);
        Ok(())
    }

    fn print_jacobi(&self) -> Result<()> {
        let build = |source: &str, stem: &str| {
            let program = self.muster.program(stem);
            self.muster.compile_fortran(self.shell, source, &program).and(Ok(program))
        };
        let programs =
            [build("examples/jacobi.f90", "jacobi")?, build("bench/jacobi_mpi.f90", "jacobi-mpi")?];
        for [side, sweeps] in JACOBI {
            let commands = programs.each_ref().map(|program| {
                let mut command = self.muster.launcher(RANKS, false, false);
                command.arg(program).args([side, sweeps]);
                command
            });
            let title = format!("Jacobi, {sweeps} sweeps of {side} by {side}");
            self.print_row(&title, "plain MPI", Some(JACOBI_TARGET), commands, |run| {
                Ok((run.took.as_secs_f64(), run.stdout))
            })?;
        }
        Ok(())
    }

    fn print_memory(&self) -> Result<()> {
        let peak = |ranks, operation, elements: u64| {
            let words = [operation, "doubles", &elements.to_string(), "1"];
            anyhow::Ok(field(&timed::run(self.job(ranks).args(words))?, 2)?.parse::<f64>()?)
        };
        println!(
            "The largest rank's peak memory in MiB, less what it takes with an empty array. \
             The excess is the most that this is over a rank's share of the first figure.\n\n\
             | |{} excess | target | |\n|---|{}---|",
            String::from_iter(MEMORY_RANKS.map(|ranks| format!(" -n {ranks} |"))),
            "--:|".repeat(MEMORY_RANKS.len() + 2)
        );
        for (title, operation) in [("SORT_UP", "sort"), ("SUM_PREFIX", "prefix")] {
            let (mut cells, mut totals) = (String::new(), Vec::new());
            for ranks in MEMORY_RANKS {
                let own =
                    peak(ranks, operation, self.options.elements)? - peak(ranks, operation, 0)?;
                cells += &format!(" {} |", figure(own));
                totals.push(own * ranks as f64);
            }
            let excess = totals.iter().fold(0.0, |most, total| f64::max(most, total / totals[0]));
            let verdict = verdict(excess, MEMORY_TARGET);
            println!("| {title} |{cells} {excess:.2} | {MEMORY_TARGET} | {verdict} |");
        }
        println!();
        Ok(())
    }
}

fn field(run: &timed::Run, position: usize) -> Result<&str> {
    let field = run.stdout.split_whitespace().nth(position);
    field.with_context(|| format!("not a row: {}", run.stdout))
}
