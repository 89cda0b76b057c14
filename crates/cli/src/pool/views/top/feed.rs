//! The threads that ask the pool again and again.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use muster_pool::Pool;
use rustix::event::{EventfdFlags, eventfd};

use super::ranks::{RankWatch, Sample, Target};
use crate::pool::views::entries::{JobEntry, NodeEntry};
use crate::pool::views::inquiry::Inquiry;

/// A large pool is left alone for this many times as long as its answer took.
const REST_FACTOR: u32 = 20;
/// An answer that was slow for another reason must not stop the view for longer than this.
const MAX_REST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Overview {
    pub nodes: Vec<NodeEntry>,
    pub jobs: Vec<JobEntry>,
    /// The batch tasks that wait, which are not among the jobs.
    pub queue_length: usize,
    /// Why it may lack something.
    pub caveat: Option<String>,
}

pub enum News {
    Overview(Overview),
    Ranks(Sample),
    /// Why there is no new overview.
    Trouble(String),
}

/// It is readable while there is news.
pub struct Feed {
    news: Receiver<News>,
    bell: Arc<OwnedFd>,
    targets: Sender<Option<Target>>,
    target: Option<Target>,
}

#[derive(Clone)]
struct Outlet {
    news: Sender<News>,
    bell: Arc<OwnedFd>,
}

impl Overview {
    pub fn fetch(inquiry: &mut Inquiry) -> Result<Overview> {
        // In this order, each job's nodes have it.
        Ok(Overview {
            jobs: inquiry.jobs(0)?,
            nodes: inquiry.nodes()?,
            queue_length: inquiry.queue_length()?,
            caveat: inquiry.caveat(),
        })
    }
}

impl Feed {
    pub fn start(pool: Pool, inquiry: Inquiry, interval: Duration) -> io::Result<Feed> {
        let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let ((sender, news), (targets, orders)) = (channel(), channel());
        let outlet = Outlet { news: sender, bell: bell.clone() };
        let (same_pool, same_outlet) = (pool.clone(), outlet.clone());
        thread::Builder::new().spawn(move || watch_desk(&pool, inquiry, interval, &outlet))?;
        thread::Builder::new()
            .spawn(move || watch_ranks(&same_pool, &orders, interval, &same_outlet))?;
        Ok(Feed { news, bell, targets, target: None })
    }

    pub fn news(&self) -> impl Iterator<Item = News> {
        // It fails if the bell has not rung.
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        self.news.try_iter()
    }

    /// Has the ranks of `target` sampled from now on.
    pub fn follow(&mut self, target: Option<Target>) {
        if self.target != target {
            self.target = target.clone();
            let _ = self.targets.send(target);
        }
    }
}

impl AsFd for Feed {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

impl Outlet {
    /// Both steps fail only when the command is ending.
    fn send(&self, news: News) {
        let _ = self.news.send(news);
        let _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
    }

    fn complain(&self, error: &anyhow::Error) {
        self.send(News::Trouble(error.to_string().lines().next().unwrap_or_default().to_owned()));
    }
}

fn watch_desk(pool: &Pool, inquiry: Inquiry, interval: Duration, outlet: &Outlet) {
    let (mut kept, mut cost) = (Some(inquiry), Duration::ZERO);
    // A manager that has started again may have another port, which the card then has.
    let call = || -> Result<Inquiry> {
        let pool = Pool::at(pool.home.clone())?.context("the pool has been stopped")?;
        Ok(Inquiry(pool.connect()?))
    };
    loop {
        thread::sleep(interval.max((cost * REST_FACTOR).min(MAX_REST)));
        cost = Duration::ZERO;
        let manager = kept.take().filter(|inquiry| inquiry.load_server().is_none());
        let overview = manager.map_or_else(call, Ok).and_then(|mut inquiry| {
            let start = Instant::now();
            let overview = Overview::fetch(&mut inquiry)?;
            (kept, cost) = (Some(inquiry), start.elapsed());
            Ok(overview)
        });
        match overview {
            Ok(overview) => outlet.send(News::Overview(overview)),
            Err(error) => outlet.complain(&error),
        }
    }
}

fn watch_ranks(
    pool: &Pool,
    orders: &Receiver<Option<Target>>,
    interval: Duration,
    outlet: &Outlet,
) {
    let (mut target, mut kept) = (None, None);
    loop {
        match orders.recv_timeout(interval) {
            Ok(order) => (target, kept) = (orders.try_iter().last().unwrap_or(order), None),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let Some(target) = &target else { continue };
        let watch = kept.take().map_or_else(|| RankWatch::new(pool), Ok);
        match watch.and_then(|watch| kept.insert(watch).sample(target)) {
            Ok(sample) => outlet.send(News::Ranks(sample)),
            Err(error) => outlet.complain(&error),
        }
    }
}
