//! Rising positions along one dimension, in room that does not grow with a cyclic pattern's length.

/// Evenly spaced ones.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: usize,
    pub length: usize,
    pub step: usize,
}

impl Run {
    pub fn split_off(&mut self, length: usize) -> Run {
        let front = Run { length, ..*self };
        (self.start, self.length) = (self.start + length * self.step, self.length - length);
        front
    }
}

#[derive(Clone, Default)]
pub struct Runs(Vec<Pattern>);

/// Runs that come so many times, each time further on by `shift`.
#[derive(Clone)]
struct Pattern {
    runs: Vec<Run>,
    times: usize,
    shift: usize,
}

impl Runs {
    pub fn of(start: usize, length: usize) -> Runs {
        let mut runs = Runs::default();
        runs.add(Run { start, length, step: 1 });
        runs
    }

    pub fn push(&mut self, start: usize, length: usize) {
        let open = self.0.last_mut().filter(|it| it.times == 1);
        match open.and_then(|it| it.runs.last_mut()) {
            Some(last) if last.length == 1 && length == 1 && start > last.start => {
                (last.length, last.step) = (2, start - last.start)
            }
            Some(last)
                if start == last.start + last.length * last.step
                    && (length == 1 || last.step == 1) =>
            {
                last.length += length
            }
            _ => self.add(Run { start, length, step: 1 }),
        }
    }

    pub fn push_repeated(&mut self, period: &Runs, times: usize, shift: usize) {
        let runs = Vec::from_iter(period.iter());
        match runs[..] {
            [Run { start, length: 1, .. }] => self.add(Run { start, length: times, step: shift }),
            [run] if run.length * run.step == shift => {
                self.add(Run { length: run.length * times, ..run })
            }
            _ => self.0.push(Pattern { runs, times, shift }),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Run> {
        self.0.iter().flat_map(|Pattern { runs, times, shift }| {
            (0..*times).flat_map(move |time| {
                runs.iter().map(move |&run| Run { start: run.start + time * shift, ..run })
            })
        })
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|it| it.times * it.runs.iter().map(|run| run.length).sum::<usize>()).sum()
    }

    fn add(&mut self, run: Run) {
        match self.0.last_mut() {
            Some(open) if open.times == 1 => open.runs.push(run),
            _ => self.0.push(Pattern { runs: vec![run], times: 1, shift: 0 }),
        }
    }
}
