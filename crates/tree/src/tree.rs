//! The controller's end of the tree.

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use muster_job::{Host, Platform};
use muster_prefix::Builds;
use muster_wire::Channel;
use rustix::event::PollFd;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::deadlines::Deadlines;
use crate::frames::{Down, Facts, Failure, FailureKind, Route, Terms, Up};
use crate::growth::{Attempt, Growth};
use crate::routes::Routes;
use crate::{Error, Loss, MAX_BACKLOG_BYTES, RELAY_WORD, Settings, loss, relay, spawn, wait};

/// After one host has failed, how long others get to fail too, so that one message names them all.
const FELLOW_FAILURES: Duration = Duration::from_millis(200);

/// News from a host.
#[derive(Debug)]
pub enum Event<Answer> {
    /// What its service has sent.
    Answer(usize, Answer),
    /// It is of no more use. This comes once, and before that of the hosts reached through it.
    Lost(usize, Loss),
}

struct Member {
    name: String,
    facts: Option<Facts>,
    loss: Option<Loss>,
    /// Whether an attempt has used up part of its deadline.
    was_silent: bool,
}

/// The hosts, known by their positions. Dropping it ends all that runs on them.
pub struct Tree {
    top_relay: Child,
    channel: Channel<(), ()>,
    members: Vec<Member>,
    growth: Growth,
    settings: Settings,
    events: VecDeque<Event<Vec<u8>>>,
    kept: Option<Box<dyn Send>>,
}

impl Tree {
    /// Logs in to `hosts`, and waits until each has been reached or given up.
    pub fn grow(hosts: &[Host], settings: &Settings) -> Result<Tree, Error> {
        let (mut routes, growth) = Routes::new(hosts, settings.fan_out);
        let mut tree = Tree::plant(
            hosts.iter().map(Host::to_string),
            growth,
            settings,
            spawn::own_binary(RELAY_WORD),
        )?;
        tree.start_attempts(|host, attempt, patience| routes.get(host, attempt, patience));
        let patience = Instant::now() + tree.deadlines().child_silence();
        routes.place_the_rest(
            &mut tree.growth,
            settings.expires_at.unwrap_or(patience).min(patience),
        );
        tree.settle(|host, attempt, patience| routes.get(host, attempt, patience))
    }

    /// A tree of this machine alone.
    pub fn here(settings: &Settings) -> Result<Tree, Error> {
        let mut growth = Growth::new(1, 1, false);
        growth.place(0, None);
        let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Tree::plant([name].into_iter(), growth, settings, spawn::own_binary(RELAY_WORD))?
            .settle(|_, _, _| Route::Here)
    }

    /// Takes named sockets whose far ends have proved who they are, and call [`relay`](crate::relay).
    pub fn over(sockets: Vec<(String, OwnedFd)>, settings: &Settings) -> Result<Tree, Error> {
        Tree::over_with(spawn::own_binary(RELAY_WORD), Vec::new(), sockets, settings)
    }

    /// The same, where the process of `top` inherits `extras`, and does other work beside
    /// [`be_top_relay`](crate::be_top_relay).
    pub fn over_with(
        mut top: Command,
        extras: Vec<OwnedFd>,
        sockets: Vec<(String, OwnedFd)>,
        settings: &Settings,
    ) -> Result<Tree, Error> {
        let numbers: Vec<_> = sockets.iter().map(|(_, socket)| socket.as_raw_fd()).collect();
        let mut growth = Growth::new(sockets.len(), usize::MAX, false);
        (0..sockets.len()).for_each(|host| growth.place(host, None));
        let names = sockets.iter().map(|(name, _)| name.clone());
        let inherited = extras.iter().map(AsRawFd::as_raw_fd).chain(numbers.iter().copied());
        spawn::pass_on(&mut top, inherited.collect());
        let tree = Tree::plant(names, growth, settings, top)?;
        drop((sockets, extras));
        tree.settle(|host, _, _| Route::Socket(numbers[host]))
    }

    /// Keeps what carries its sockets, and drops that after the tree has ended.
    pub fn keep(&mut self, carrier: impl Send + 'static) {
        self.kept = Some(Box::new(carrier));
    }

    /// How many hosts were asked for.
    pub fn host_count(&self) -> usize {
        self.members.len()
    }

    /// What the user calls a host.
    pub fn name(&self, host: usize) -> &str {
        &self.members[host].name
    }

    /// What a host said of itself, if it was reached.
    pub fn facts(&self, host: usize) -> Option<&Facts> {
        self.members[host].facts.as_ref()
    }

    /// Each host's platform, in a tree that needed all of them.
    pub fn platforms(&self) -> Vec<Platform> {
        let facts = self.members.iter().map(|it| it.facts.as_ref().expect("all were reached"));
        facts.map(|facts| facts.platform.clone()).collect()
    }

    /// Why a host was not reached, or has been lost since.
    pub fn loss(&self, host: usize) -> Option<&Loss> {
        self.members[host].loss.as_ref()
    }

    /// Queues a message for one host's service.
    pub fn send(&mut self, host: usize, ask: &impl Serialize) {
        self.send_to(&[host], ask);
    }

    /// Queues a message for some hosts. It crosses each connection once.
    pub fn send_to(&mut self, hosts: &[usize], ask: &impl Serialize) {
        let hosts = hosts.iter().map(|&host| host as u32).collect();
        self.channel.send_any(&Down::Ask(Some(hosts), &muster_wire::encode(ask)));
    }

    /// Queues a message for all hosts.
    pub fn broadcast(&mut self, ask: &impl Serialize) {
        self.channel.send_any(&Down::Ask(None, &muster_wire::encode(ask)));
    }

    /// Waits for the next event.
    #[expect(clippy::should_implement_trait, reason = "each call chooses the answer's type")]
    pub fn next<Answer: DeserializeOwned>(&mut self) -> Result<Event<Answer>, Error> {
        loop {
            match self.poll() {
                Some(event) => return Ok(event),
                None => self.exchange(None)?,
            }
        }
    }

    /// Waits until little is queued, or returns an event that comes first.
    pub fn wait_for_room<Answer: DeserializeOwned>(
        &mut self,
    ) -> Result<Option<Event<Answer>>, Error> {
        self.flush();
        while self.events.is_empty() && self.channel.backlog_bytes() >= MAX_BACKLOG_BYTES {
            self.exchange(None)?;
        }
        Ok(self.poll())
    }

    /// Waits for one answer from every host, all of which must stay.
    pub fn gather<Answer: DeserializeOwned>(&mut self) -> Result<Vec<Answer>, Error> {
        if let Some(loss) = self.members.iter().find_map(|member| member.loss.clone()) {
            return Err(loss.into());
        }
        let mut answers: Vec<_> = self.members.iter().map(|_| None).collect();
        for _ in 0..answers.len() {
            match self.next()? {
                Event::Answer(host, answer) if answers[host].is_none() => {
                    answers[host] = Some(answer)
                }
                Event::Answer(host, _) => return Err(Loss::garbled(self.name(host)).into()),
                Event::Lost(_, loss) => return Err(loss.into()),
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// Lets waits take as long as they need from now on.
    pub fn never_expire(&mut self) {
        self.settings.expires_at = None;
    }

    /// What an event loop waits for, before it calls [`fill`](Self::fill).
    pub fn interest(&self) -> PollFd<'_> {
        self.channel.interest()
    }

    /// Writes as much of what is queued as can be written now.
    pub fn flush(&mut self) {
        self.channel.flush();
    }

    /// Reads some of what has arrived. Call [`poll`](Self::poll) until it has no more.
    pub fn fill(&mut self) -> Result<(), Error> {
        self.channel.fill().map_err(Error::Relay)?;
        while let Some(body) = self.channel.receive_encoded().map_err(Error::Relay)? {
            let count = self.members.len() as u32;
            match muster_wire::decode(body).map_err(Error::Relay)? {
                Up::Answer(host, bytes) if host < count => {
                    if self.members[host as usize].loss.is_none() {
                        self.events.push_back(Event::Answer(host as usize, bytes.to_vec()));
                    }
                }
                Up::Reached(host, facts) if host < count => {
                    self.members[host as usize].facts = Some(facts);
                    self.growth.handle_reached(host as usize);
                }
                Up::Failed(host, failure) if host < count => {
                    self.handle_failure(host as usize, &failure)
                }
                Up::ServiceEnded(host, said) if host < count => {
                    self.lose(host as usize, Loss::service_ended(self.name(host as usize), &said));
                }
                Up::Hello(_) | Up::Beat | Up::Farewell => {}
                _ => return Err(Error::Relay(muster_wire::Error::Damaged)),
            }
        }
        Ok(())
    }

    /// The next event that has arrived.
    pub fn poll<Answer: DeserializeOwned>(&mut self) -> Option<Event<Answer>> {
        loop {
            match self.events.pop_front()? {
                Event::Lost(host, loss) => return Some(Event::Lost(host, loss)),
                Event::Answer(host, bytes) => match muster_wire::decode(&bytes) {
                    Ok(answer) => return Some(Event::Answer(host, answer)),
                    Err(_) => self.lose(host, Loss::garbled(self.name(host))),
                },
            }
        }
    }

    fn plant(
        names: impl Iterator<Item = String>,
        growth: Growth,
        settings: &Settings,
        mut command: Command,
    ) -> Result<Tree, Error> {
        let mut start = move || {
            let (near, far) = UnixStream::pair()?;
            command.stdin(OwnedFd::from(far.try_clone()?)).stdout(OwnedFd::from(far));
            let terms = Terms::of_this_process(Deadlines(settings.host_timeout), Builds::find()?)?;
            Ok((command.spawn()?, Channel::new(near.into()), terms))
        };
        let (top_relay, mut channel, terms) = start().map_err(Error::Start)?;
        channel.send_any(&Down::Welcome(None, terms));
        let members =
            names.map(|name| Member { name, facts: None, loss: None, was_silent: false }).collect();
        let settings = settings.clone();
        Ok(Tree {
            top_relay,
            channel,
            members,
            growth,
            settings,
            events: VecDeque::new(),
            kept: None,
        })
    }

    fn deadlines(&self) -> Deadlines {
        Deadlines(self.settings.host_timeout)
    }

    fn start_attempts(&mut self, route: impl Fn(usize, Attempt, Duration) -> Route) {
        while let Some((host, attempt)) = self.growth.poll() {
            let parent = if let Attempt::Beneath(it) = attempt { Some(it as u32) } else { None };
            let patience = match self.members[host].was_silent {
                true => self.deadlines().second_silence(),
                false => self.deadlines().child_silence(),
            };
            let route = route(host, attempt, patience);
            self.channel.send_any(&Down::Reach { parent, host: host as u32, route });
        }
        self.flush();
    }

    fn settle(mut self, route: impl Fn(usize, Attempt, Duration) -> Route) -> Result<Tree, Error> {
        let mut give_up_at = None;
        while !self.growth.is_settled() && give_up_at.is_none_or(|time| Instant::now() < time) {
            if self.events.is_empty() || !self.settings.needs_all {
                self.start_attempts(&route);
            } else {
                give_up_at.get_or_insert_with(|| Instant::now() + FELLOW_FAILURES);
            }
            self.exchange(give_up_at)?;
        }
        let mut losses =
            std::mem::take(&mut self.events).into_iter().filter_map(|event| match event {
                Event::Lost(host, loss) => Some((host, loss)),
                Event::Answer(..) => None,
            });
        let Some((_, first)) = losses.next().filter(|_| self.settings.needs_all) else {
            return Ok(self);
        };
        let unreached = losses.filter(|(host, _)| self.facts(*host).is_none());
        let names: Vec<_> = unreached.map(|(host, _)| self.name(host)).collect();
        Err(first.and_others(&names).into())
    }

    /// Waits until the channel can move some bytes, but not past `deadline`, and moves them.
    fn exchange(&mut self, deadline: Option<Instant>) -> Result<(), Error> {
        let now = Instant::now();
        if self.settings.expires_at.is_some_and(|time| time <= now) {
            return Err(Error::Expired);
        }
        let deadline = deadline.into_iter().chain(self.settings.expires_at).min();
        wait(&mut [self.interest()], deadline.map(|time| time.saturating_duration_since(now)));
        self.flush();
        self.fill()
    }

    fn handle_failure(&mut self, culprit: usize, failure: &Failure) {
        self.members[culprit].was_silent |= failure.kind == FailureKind::Silent;
        for host in self.growth.handle_failed(culprit, loss::obstacle(failure)) {
            let loss = match self.facts(host) {
                _ if host != culprit => Loss::beneath(self.name(host), self.name(culprit)),
                Some(_) => Loss::dropped(self.name(host), failure, self.deadlines()),
                None => Loss::unreached(self.name(host), failure, self.deadlines()),
            };
            self.lose(host, loss);
        }
    }

    fn lose(&mut self, host: usize, loss: Loss) {
        if self.members[host].loss.is_none() {
            self.members[host].loss = Some(loss.clone());
            self.events.push_back(Event::Lost(host, loss));
        }
    }
}

impl Drop for Tree {
    /// Returns once nothing is left on any host that still answers.
    fn drop(&mut self) {
        self.channel.send_any(&Down::End);
        self.never_expire();
        let give_up_at = Instant::now() + relay::ENDING_PATIENCE * 2;
        while Instant::now() < give_up_at && self.exchange(Some(give_up_at)).is_ok() {
            self.events.clear();
        }
        let _ = self.top_relay.kill();
        let _ = self.top_relay.wait();
    }
}
