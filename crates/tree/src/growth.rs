//! Decides who logs in to whom, and when. It does no I/O.
//!
//! A host is tried at most once from an inner host. Whatever goes wrong there, the top tries next,
//! since only the top is sure to have the user's keys, and only its failure is worth reporting.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// sshd starts to turn logins away when 10 are under way (`MaxStartups`).
const UNCROWDED_LOGINS: usize = 8;
const MOST_RETRIES: u8 = 3;

/// One way to try a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    FromTop,
    /// From the top, where ssh may ask the user. These go one at a time.
    Prompting,
    Beneath(usize),
}

/// Why an attempt failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// ssh would have had to ask the user.
    Question,
    /// The server had too many logins under way.
    Crowd,
    Lasting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    Trying(Attempt),
    Reached,
    Lost,
}

pub struct Growth {
    states: Vec<State>,
    /// Those that are, or are to be, reached through each host.
    children: Vec<Vec<usize>>,
    retry_counts: Vec<u8>,
    unsettled_count: usize,
    inner_queue: VecDeque<(usize, usize)>,
    top_queue: VecDeque<usize>,
    crowded_queue: VecDeque<usize>,
    prompt_queue: VecDeque<usize>,
    top_login_count: usize,
    most_top_logins: usize,
    can_prompt: bool,
    is_prompting: bool,
}

/// Each host's parent, or `None` for the top, where the first `fan_out` hosts go.
///
/// A host may only log in to one of its own group, and one with no group to none.
pub fn parents<Group: Eq + Hash>(groups: &[Option<Group>], fan_out: usize) -> Vec<Option<usize>> {
    let mut members: HashMap<&Group, (Vec<usize>, usize)> = HashMap::new();
    let mut parents = vec![None; groups.len()];
    for (host, group) in groups.iter().enumerate() {
        let Some(group) = group else { continue };
        let (earlier, inner_count) = members.entry(group).or_default();
        if host >= fan_out && !earlier.is_empty() {
            parents[host] = Some(earlier[*inner_count / fan_out]);
            *inner_count += 1;
        }
        earlier.push(host);
    }
    parents
}

impl Growth {
    pub fn new(host_count: usize, most_top_logins: usize, can_prompt: bool) -> Growth {
        Growth {
            states: vec![State::Waiting; host_count],
            children: vec![Vec::new(); host_count],
            retry_counts: vec![0; host_count],
            unsettled_count: host_count,
            inner_queue: VecDeque::new(),
            top_queue: VecDeque::new(),
            crowded_queue: VecDeque::new(),
            prompt_queue: VecDeque::new(),
            top_login_count: 0,
            most_top_logins,
            can_prompt,
            is_prompting: false,
        }
    }

    /// Says who is to try `host` first. Every host is placed once.
    pub fn place(&mut self, host: usize, parent: Option<usize>) {
        let Some(parent) = parent.filter(|&parent| self.states[parent] != State::Lost) else {
            return self.top_queue.push_back(host);
        };
        self.children[parent].push(host);
        if self.states[parent] == State::Reached {
            self.inner_queue.push_back((host, parent));
        }
    }

    /// The next attempt to make.
    pub fn poll(&mut self) -> Option<(usize, Attempt)> {
        let (host, attempt) = if let Some((host, parent)) = self.inner_queue.pop_front() {
            (host, Attempt::Beneath(parent))
        } else if !self.is_prompting && !self.prompt_queue.is_empty() {
            self.is_prompting = true;
            (self.prompt_queue.pop_front()?, Attempt::Prompting)
        } else {
            let has_room = |most| self.top_login_count < most;
            let host = match self.crowded_queue.is_empty() {
                true if has_room(self.most_top_logins) => self.top_queue.pop_front()?,
                false if has_room(UNCROWDED_LOGINS) => self.crowded_queue.pop_front()?,
                _ => return None,
            };
            self.top_login_count += 1;
            (host, Attempt::FromTop)
        };
        self.states[host] = State::Trying(attempt);
        Some((host, attempt))
    }

    pub fn handle_reached(&mut self, host: usize) {
        if self.end_attempt(host).is_some() {
            self.states[host] = State::Reached;
            self.unsettled_count -= 1;
            self.inner_queue.extend(self.children[host].iter().map(|&child| (child, host)));
        }
    }

    /// Takes a failed attempt or a broken connection, and returns the hosts that are lost by it:
    /// none if `host` will be tried again, or else it and then all that were reached through it.
    pub fn handle_failed(&mut self, host: usize, obstacle: Obstacle) -> Vec<usize> {
        match (self.end_attempt(host), obstacle) {
            (None, _) if self.states[host] == State::Reached => return self.lose(host),
            (None, _) => {}
            (Some(Attempt::Beneath(parent)), _) => {
                self.children[parent].retain(|&child| child != host);
                self.top_queue.push_back(host);
            }
            (Some(Attempt::FromTop), Obstacle::Question) if self.can_prompt => {
                self.prompt_queue.push_back(host);
            }
            (Some(Attempt::FromTop), Obstacle::Crowd) if self.retry_counts[host] < MOST_RETRIES => {
                self.retry_counts[host] += 1;
                self.crowded_queue.push_back(host);
            }
            (Some(_), _) => {
                self.unsettled_count -= 1;
                return self.lose(host);
            }
        }
        Vec::new()
    }

    /// Whether every host has been reached or given up.
    pub fn is_settled(&self) -> bool {
        self.unsettled_count == 0
    }

    fn end_attempt(&mut self, host: usize) -> Option<Attempt> {
        let State::Trying(attempt) = self.states[host] else { return None };
        self.states[host] = State::Waiting;
        match attempt {
            Attempt::FromTop => self.top_login_count -= 1,
            Attempt::Prompting => self.is_prompting = false,
            Attempt::Beneath(_) => {}
        }
        Some(attempt)
    }

    fn lose(&mut self, culprit: usize) -> Vec<usize> {
        let (mut lost, mut next) = (vec![culprit], 0);
        while let Some(&host) = lost.get(next) {
            next += 1;
            self.states[host] = State::Lost;
            for child in std::mem::take(&mut self.children[host]) {
                match self.states[child] {
                    State::Reached => lost.push(child),
                    State::Lost => {}
                    State::Waiting | State::Trying(_) => {
                        self.states[child] = State::Waiting;
                        self.top_queue.push_back(child);
                    }
                }
            }
        }
        self.inner_queue.retain(|&(_, parent)| self.states[parent] != State::Lost);
        lost
    }
}

#[cfg(test)]
mod tests;
