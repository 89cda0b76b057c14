//! The progress bar. It is drawn only where standard error is a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use muster_files::Progress;

const TEMPLATE: &str = "[{wide_bar}] {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left  {msg}";

pub struct Bar {
    delay: Duration,
}

impl Bar {
    pub fn at_once() -> Self {
        Self { delay: Duration::ZERO }
    }

    /// For a transfer that is only a step on the way.
    pub fn if_slow() -> Self {
        Self { delay: Duration::from_millis(500) }
    }

    /// Shows what `work` reports, and leaves the line empty.
    pub fn during<T>(
        self,
        work: impl FnOnce(&mut dyn FnMut(Progress)) -> Result<T, muster_files::Error>,
    ) -> anyhow::Result<T> {
        let (started, mut shown) = (Instant::now(), None);
        let result = work(&mut |Progress { done, total }| {
            if total.files > 0 && started.elapsed() >= self.delay {
                let bar = shown.get_or_insert_with(|| new_bar(total.bytes));
                bar.set_length(total.bytes.max(done.bytes));
                bar.set_position(done.bytes);
                bar.set_message(format!("{}/{} files", done.files, total.files));
            }
        });
        shown.inspect(ProgressBar::finish_and_clear);
        result.map_err(|error| match error {
            // The exit status depends on which of the tree's errors it is.
            muster_files::Error::Tree(error) => error.into(),
            error => error.into(),
        })
    }
}

fn new_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is well formed");
    ProgressBar::new(bytes).with_style(style.progress_chars("=> "))
}
