//! A node's lines to the desks, which it keeps calling for as long as they are away.

use std::time::{Duration, Instant};

use muster_sched::{Endpoint, FromNode};
use muster_seal::{Credential, Line, Switchboard, random_number};

use crate::client::CALL_PATIENCE;
use crate::doors::{self, Directory};
use crate::{Home, log};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// A desk that has just started waits a little longer than this for its nodes.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A line that has lasted this long shows that its desk had recovered.
const STEADY_TIME: Duration = Duration::from_secs(1);
/// A desk says nothing unasked, so it is given up when its machine acknowledges nothing for this long.
const DESK_PATIENCE: Duration = Duration::from_secs(20);

pub struct Uplinks {
    credential: Credential,
    /// The manager's comes first.
    all: Vec<Uplink>,
    /// Where the manager was last called.
    manager: Endpoint,
}

struct Uplink {
    /// The manager's is read from the card at each call, since it may move.
    load_server: Option<Endpoint>,
    line: Option<Line>,
    is_greeted: bool,
    call_at: Instant,
    pause: Duration,
    /// What was last logged of it, so that nothing is logged twice in a row.
    trouble: String,
}

impl Uplink {
    fn to(load_server: Option<Endpoint>) -> Uplink {
        let (call_at, pause, trouble) = (Instant::now(), FIRST_PAUSE, String::new());
        Uplink { load_server, line: None, is_greeted: false, call_at, pause, trouble }
    }

    fn fail(&mut self, trouble: &str) {
        if self.trouble != trouble {
            let desk = self.load_server.as_ref().map(|it| format!("load server {}", it.name));
            log(format!("no line to the {}: {trouble}", desk.as_deref().unwrap_or("manager")));
            self.trouble = trouble.to_owned();
        }
        // Nodes that lost their desk together must not all call at once.
        let share = 0.5 + (random_number() % 500) as f64 / 1000.0;
        self.call_at = Instant::now() + self.pause.mul_f64(share);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        (self.line, self.is_greeted) = (None, false);
    }
}

impl Uplinks {
    pub fn new(credential: Credential) -> Uplinks {
        Uplinks { credential, all: vec![Uplink::to(None)], manager: Endpoint::default() }
    }

    pub fn set_load_servers(&mut self, board: &mut Switchboard, servers: &[Endpoint]) {
        let is_gone =
            |it: &mut Uplink| it.load_server.as_ref().is_some_and(|it| !servers.contains(it));
        self.all.extract_if(.., is_gone).filter_map(|it| it.line).for_each(|it| board.close(it));
        for server in servers {
            if !self.all.iter().any(|uplink| uplink.load_server.as_ref() == Some(server)) {
                self.all.push(Uplink::to(Some(server.clone())));
            }
        }
    }

    pub fn has(&self, line: Line) -> bool {
        self.all.iter().any(|uplink| uplink.line == Some(line))
    }

    pub fn is_manager(&self, line: Line) -> bool {
        self.all[0].line == Some(line)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.all.iter().filter(|uplink| uplink.line.is_none()).map(|uplink| uplink.call_at).min()
    }

    /// A line to where the manager no longer is might take long to fail.
    pub fn hurry(&mut self, board: &mut Switchboard, home: &Home) {
        if self.manager != manager_in(home) {
            let old = std::mem::replace(&mut self.all[0], Uplink::to(None));
            old.line.into_iter().for_each(|line| board.close(line));
        }
        self.all.iter_mut().for_each(|it| (it.call_at, it.pause) = (Instant::now(), FIRST_PAUSE));
    }

    pub fn dial_due(&mut self, board: &mut Switchboard, home: &Home) {
        for uplink in
            self.all.iter_mut().filter(|it| it.line.is_none() && it.call_at <= Instant::now())
        {
            let (endpoint, door) = match &uplink.load_server {
                Some(server) => (server.clone(), doors::LOAD_SERVER),
                None => {
                    self.manager = manager_in(home);
                    (self.manager.clone(), doors::MANAGER)
                }
            };
            let numbers = Directory::new().numbers(&endpoint, door);
            uplink.line = Some(board.dial(numbers, self.credential.clone(), CALL_PATIENCE));
        }
    }

    pub fn greet(&mut self, board: &mut Switchboard, line: Line, greeting: &[FromNode]) {
        let Some(uplink) = self.with(line) else { return };
        uplink.is_greeted = true;
        board.link(line).map(|link| link.expect_life_within(DESK_PATIENCE));
        greeting.iter().for_each(|message| board.send(line, message));
    }

    pub fn broadcast(&self, board: &mut Switchboard, message: &FromNode) {
        let greeted = self.all.iter().filter(|uplink| uplink.is_greeted);
        greeted.filter_map(|uplink| uplink.line).for_each(|line| board.send(line, message));
    }

    pub fn tell_manager(&self, board: &mut Switchboard, message: &FromNode) {
        self.all[0].line.into_iter().for_each(|line| board.send(line, message));
    }

    pub fn handle_closed(&mut self, line: Line, cause: &str) {
        let Some(uplink) = self.with(line) else { return };
        // A desk that takes every call and hangs up at once is not to be called ever faster.
        if uplink.is_greeted && uplink.call_at.elapsed() > STEADY_TIME {
            (uplink.pause, uplink.trouble) = (FIRST_PAUSE, String::new());
        }
        uplink.fail(cause);
    }

    pub fn handle_refusal(&mut self, line: Line, reason: &str) {
        self.with(line).into_iter().for_each(|uplink| uplink.fail(reason));
    }

    fn with(&mut self, line: Line) -> Option<&mut Uplink> {
        self.all.iter_mut().find(|uplink| uplink.line == Some(line))
    }
}

fn manager_in(home: &Home) -> Endpoint {
    home.card().ok().flatten().unwrap_or_default().manager
}
