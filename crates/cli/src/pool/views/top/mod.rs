//! `muster top`.
//!
//! Two threads ask the pool, so that a silent daemon never holds up a key.

mod feed;
mod frame;
mod keys;
mod ranks;
mod screen;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use muster_agent::signals::{self, SignalQueue};
use muster_job::parse_timeout;
use muster_sched::JobId;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::stdio::stdin;

use super::inquiry::Inquiry;
use crate::pool::PoolFlag;
use crate::table::print_lines;
use feed::{Feed, News, Overview};
use ranks::RankWatch;
use screen::Screen;
use view::View;

const MIN_INTERVAL: Duration = Duration::from_millis(100);

/// These end or suspend the command, so it must give the terminal back first.
const INTERRUPTIONS: [i32; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTSTP,
];

/// A job in the background that cannot be stopped looks this often whether it still is there.
const BACKGROUND_PAUSE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

#[derive(Args)]
#[command(after_help = "Keys: arrows, Page Up, Page Down, Home and End move; \
    Tab goes to the next list; q quits.")]
pub struct Top {
    /// Show this job's ranks first [default: the oldest job]
    job: Option<JobId>,

    /// Print one frame and end, as happens without a terminal
    #[arg(long)]
    once: bool,

    /// Ask the pool this often
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_timeout)]
    interval: Duration,

    #[command(flatten)]
    pool: PoolFlag,
}

impl Top {
    pub fn run(self) -> Result<ExitCode> {
        let pool = self.pool.find()?;
        let mut inquiry = Inquiry(pool.connect()?);
        let mut view = View::new(&pool.home.name, self.job.as_ref().map(JobId::to_string));
        if let Some(id) = &self.job
            && inquiry.job(id)?.ended_at.is_some()
        {
            bail!("job {id} has ended; `muster ps {id}` says how");
        }
        view.take(News::Overview(Overview::fetch(&mut inquiry)?));
        let can_draw = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        if self.once || !(can_draw && io::stdin().is_terminal() && io::stdout().is_terminal()) {
            if let Some(target) = view.target() {
                view.take(News::Ranks(RankWatch::new(&pool)?.sample(&target)?));
            }
            let lines = frame::whole(&view, screen::size().map(|size| size.columns));
            return print_lines(lines.into_iter().map(|line| line.text));
        }
        let heard = INTERRUPTIONS.into_iter().filter(|&signal| !signals::is_ignored(signal));
        // The threads inherit the mask, so this comes before them.
        let queue =
            SignalQueue::new(&Vec::from_iter(heard.chain([libc::SIGWINCH, libc::SIGCONT])))?;
        let feed = Feed::start(pool, inquiry, self.interval.max(MIN_INTERVAL))?;
        attend(view, feed, &queue)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Draws, and follows keys, signals and news, until the user quits.
fn attend(mut view: View, mut feed: Feed, queue: &SignalQueue) -> io::Result<()> {
    let (mut screen, mut typed) = (None::<Screen>, Vec::new());
    loop {
        while let Some(received) = queue.take() {
            match (received.signal, &mut screen) {
                (libc::SIGWINCH | libc::SIGCONT, Some(screen)) => screen.prepare()?,
                (libc::SIGWINCH | libc::SIGCONT, None) => {}
                (signal, _) => {
                    screen = None;
                    signals::suffer(signal);
                }
            }
        }
        if screen.is_none() && screen::is_in_background() {
            signals::suffer(libc::SIGTTOU);
            let _ = poll(&mut [PollFd::new(queue, PollFlags::IN)], Some(&BACKGROUND_PAUSE));
            continue;
        }
        let screen = match &mut screen {
            Some(screen) => screen,
            None => screen.insert(Screen::take_over()?),
        };
        feed.news().for_each(|news| view.take(news));
        feed.follow(view.target());
        screen.show(frame::fitted(&mut view, screen::size().unwrap_or(screen::USUAL_SIZE)))?;

        let keyboard = stdin();
        let mut sources = [
            PollFd::new(&keyboard, PollFlags::IN),
            PollFd::new(queue, PollFlags::IN),
            PollFd::new(&feed, PollFlags::IN),
        ];
        match poll(&mut sources, None) {
            Ok(_) if !sources[0].revents().is_empty() => {}
            Ok(_) | Err(Errno::INTR) => continue,
            Err(error) => return Err(error.into()),
        }
        let mut bytes = [0; 256];
        match rustix::io::read(keyboard, &mut bytes) {
            Ok(0) | Err(Errno::IO) => return Ok(()),
            Err(Errno::INTR | Errno::AGAIN) => {}
            count => typed.extend(&bytes[..count?]),
        }
        for key in keys::take(&mut typed) {
            match key {
                keys::Key::Quit => return Ok(()),
                keys::Key::Redraw => screen.prepare()?,
                keys::Key::Move(step) => view.go(step),
            }
        }
    }
}
