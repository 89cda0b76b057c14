//! A table, with a row for each event, and one more for each further part of a call.

use std::fmt::{self, Display};
use std::io::{self, Write};

use muster_analysis::{Rank, Run};

use crate::destination::Out;
use muster_analysis::timeline::{Deed, Happening, Seconds, Timeline, numbers_within_ranks};

const HEADER: &str = "job,rank,host,thread,kind,name,function,file,line,start_seconds,seconds,\
    action,communicator,peer_job,peer,tag,bytes,message,waited_seconds,waited_for_job,waited_for";

#[derive(Clone, Copy, Default)]
struct Row<'a> {
    rank: u32,
    thread: Option<usize>,
    kind: &'a str,
    /// The name, the function, the file and the line.
    site: &'a str,
    start_ns: u64,
    length_ns: Option<u64>,
    deed: Option<&'a Deed>,
    wait: Option<(u64, u32)>,
}

pub fn write(run: &Run, out: &mut Out) -> io::Result<()> {
    let (timeline, numbers) = (Timeline::of(run), numbers_within_ranks(run));
    let ranks = Vec::from_iter((0..).zip(&run.ranks).map(|(number, Rank { job, rank, .. })| {
        format!("{job},{rank},{}", text(run.host_of(number)))
    }));
    let sites = Vec::from_iter(run.sites.iter().map(|site| {
        let [name, function, file] =
            [&site.name, &site.frame.function, &site.frame.file].map(|it| text(it));
        format!("{name},{function},{file},{}", Cell(Some(site.frame.line).filter(|&it| it > 0)))
    }));
    writeln!(out, "{HEADER}")?;
    let mut put = |row: Row| row.write(run, &ranks, out);
    timeline.play(&mut |thread, happening| {
        let (rank, thread) = (run.threads[thread].rank, Some(numbers[thread]));
        let base = Row { rank, thread, site: ",,,", ..Row::default() };
        match happening {
            Happening::Call(call) => {
                let (site, start_ns) = (&*sites[call.site as usize], call.start_ns);
                let part = Row { kind: "part", site, start_ns, ..base };
                let mut deeds = call.deeds.iter().filter(|it| it.action().is_some());
                if !call.is_continuation {
                    let (length_ns, deed) = (Some(call.end_ns - start_ns), deeds.next());
                    put(Row { kind: "call", length_ns, deed, wait: call.wait, ..part })?;
                }
                deeds.try_for_each(|deed| put(Row { deed: Some(deed), ..part }))
            }
            Happening::Begin { .. } => Ok(()),
            Happening::End { site, start_ns, time_ns } => {
                let (site, length_ns) = (&*sites[site as usize], Some(time_ns - start_ns));
                put(Row { kind: "region", site, start_ns, length_ns, ..base })
            }
            Happening::Pause { time_ns } => put(Row { kind: "pause", start_ns: time_ns, ..base }),
            Happening::Resume { time_ns } => put(Row { kind: "resume", start_ns: time_ns, ..base }),
        }
    })?;
    timeline.markers().into_iter().try_for_each(|(start_ns, rank, marker)| {
        let site = &format!("{},,,", text(&marker.text));
        put(Row { rank, kind: "marker", site, start_ns, ..Row::default() })
    })
}

impl Row<'_> {
    fn write(&self, run: &Run, ranks: &[String], out: &mut Out) -> io::Result<()> {
        let Row { kind, site, .. } = self;
        let (rank, thread) = (&ranks[self.rank as usize], Cell(self.thread));
        let (start, length) = (Seconds(self.start_ns), Cell(self.length_ns.map(Seconds)));
        write!(out, "{rank},{thread},{kind},{site},{start},{length},")?;
        let job_and_rank = |number: Option<u32>| {
            let rank = number.map(|it| &run.ranks[it as usize]);
            (Cell(rank.map(|it| it.job)), Cell(rank.map(|it| it.rank)))
        };
        match self.deed {
            None => out.write_all(b",,,,,,,")?,
            Some(deed) => {
                let (action, communicator) = (Cell(deed.action()), Cell(deed.communicator));
                let ((job, peer), tag) = (job_and_rank(deed.peer), Cell(deed.tag()));
                let (bytes, message) = (deed.part.bytes, Cell(deed.message.map(|it| it.0)));
                write!(out, "{action},{communicator},{job},{peer},{tag},{bytes},{message},")?;
            }
        }
        let (waited_ns, cause) = self.wait.unzip();
        let (job, cause) = job_and_rank(cause);
        writeln!(out, "{},{job},{cause}", Cell(waited_ns.map(Seconds)))
    }
}

/// One that may be empty.
struct Cell<T>(Option<T>);

impl<T: Display> Display for Cell<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |it| it.fmt(formatter))
    }
}

/// A cell that no spreadsheet takes for a formula, and no terminal for a command.
fn text(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let text = text.replace(|it: char| it.is_control() && it != '\n' && it != '\t', "\u{fffd}");
    // Some spreadsheets split at semicolons or tabs.
    match text.contains([',', '"', '\n', ';', '\t']) {
        true => format!("\"{guard}{}\"", text.replace('"', "\"\"")),
        false => format!("{guard}{text}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        let cells =
            ["solve", "=1+1", " @a", "-a,\"b\"", "a\nb", "a;=b", "\r=\x1b"].map(super::text);
        let expected = [
            "solve",
            "'=1+1",
            "' @a",
            "\"'-a,\"\"b\"\"\"",
            "\"a\nb\"",
            "\"a;=b\"",
            "'\u{fffd}=\u{fffd}",
        ];
        assert_eq!(cells, expected);
    }
}
