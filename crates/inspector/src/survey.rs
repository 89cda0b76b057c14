//! Puts one host's answers and stacks together, with a name for each address.

use std::collections::BTreeSet;

use foldhash::HashMap;
use muster_symbols::{Maps, Symbols, Unwinder};
use muster_trace_file::Place;
use muster_wire::{Portrait, Survey};
use muster_witness::{Statement, stack};
use rustix::process::Pid;

use crate::desk::Answers;
use crate::{stacks, usage};

const WRAPPERS: [&str; 8] = ["sh", "bash", "dash", "zsh", "tcsh", "time", "timeout", "gdb"];

pub fn make(families: &[(u32, Vec<Pid>)], answers: Answers, with_stacks: bool) -> Survey {
    // A thread that stops too late to be let go is freed only by the end of the one that has seized it.
    std::thread::scope(|scope| {
        let work = || gather(families, answers, with_stacks);
        std::thread::Builder::new().spawn_scoped(scope, work).ok()?.join().ok()
    })
    .unwrap_or_default()
}

fn gather(families: &[(u32, Vec<Pid>)], mut answers: Answers, with_stacks: bool) -> Survey {
    // All are read before any address is named, so that they show nearly one moment.
    let mut unwinder = Unwinder::default();
    let subjects = Vec::from_iter(families.iter().filter_map(|(rank, family)| {
        let (speaker, mut statement) = answers.remove(rank).unzip();
        let process = speaker.or_else(|| with_stacks.then(|| worker_of(family))?)?;
        let process = stacks::threads_of(process).next().unwrap_or(process);
        let maps = Maps::of(process.as_raw_pid());
        let told = statement
            .as_mut()
            .map(|it| (Maps::parse(&std::mem::take(&mut it.maps)), it.callers.first().copied()));
        let differs = |(told, own): &(Maps, Option<u64>)| {
            !told.is_empty() && own.is_some_and(|own| told.locate(own) != maps.locate(own))
        };
        let maps = told.filter(differs).map_or(maps, |(told, _)| told);
        let snapshot = with_stacks.then(|| stacks::read(process, &maps, &mut unwinder));
        Some((*rank, statement, maps, snapshot.unwrap_or_default()))
    }));

    let (mut symbols, mut numbers) = (Symbols::default(), HashMap::<Place, u32>::default());
    let portraits =
        Vec::from_iter(subjects.into_iter().map(|(rank, statement, maps, snapshot)| {
            let mut number = |address| {
                let next = numbers.len() as u32;
                *numbers.entry(symbols.place_in(&maps, address)).or_insert(next)
            };
            let sites = statement.iter().flat_map(return_addresses).map(|it| (it, number(it - 1)));
            let sites = sites.collect();
            let mut threads =
                snapshot.threads.iter().map(|it| it.iter().map(|&it| number(it)).collect());
            let first: Option<Vec<u32>> = threads.next();
            let threads = first.into_iter().chain(BTreeSet::from_iter(threads)).collect();
            Portrait { rank, statement, sites, threads, remark: snapshot.remark }
        }));
    let mut places = Vec::from_iter(numbers);
    places.sort_unstable_by_key(|&(_, number)| number);
    let places = places.into_iter().map(|(place, _)| place).collect();
    Survey { places, portraits, usages: usage::of(families) }
}

/// A rank may be a script around the program that matters.
fn worker_of(family: &[Pid]) -> Option<Pid> {
    let has_mpi = |it: &&Pid| Maps::of(it.as_raw_pid()).paths().any(stack::is_mpi_library);
    let is_wrapper = |it: &&Pid| {
        let program = std::fs::read_link(format!("/proc/{it}/exe")).unwrap_or_default();
        program.file_name().is_some_and(|name| WRAPPERS.iter().any(|wrapper| name == *wrapper))
    };
    let others = || family.iter().find(|it| !is_wrapper(it)).or(family.last());
    family.iter().find(has_mpi).or_else(others).copied()
}

fn return_addresses(statement: &Statement) -> BTreeSet<u64> {
    let needs = statement.waits.iter().flat_map(|wait| &wait.needs).chain(&statement.background);
    let messages = needs.flat_map(|need| &need.message).chain(&statement.unfinished.0);
    let sites = statement.waits.iter().map(|wait| wait.site).chain(messages.map(|it| it.site));
    sites.chain(statement.callers.iter().copied()).filter(|&address| address != 0).collect()
}
