//! How each named host is to be reached, whoever tries it.

use std::time::{Duration, Instant};

use muster_job::Host;

use crate::frames::Route;
use crate::growth::{self, Attempt, Growth};
use crate::survey::{self, Surveyed};

pub struct Routes<'a> {
    hosts: &'a [Host],
    fan_out: usize,
    /// The process group in which ssh may ask the user.
    asking_group: Option<i32>,
    /// The hosts whose names suggest this machine, and the others.
    suspects: Vec<usize>,
    others: Vec<usize>,
    is_here: Vec<bool>,
    surveyed: Vec<Option<Surveyed>>,
}

impl<'a> Routes<'a> {
    /// The growth has those hosts placed whose logins can start before anything is looked up.
    pub fn new(hosts: &'a [Host], fan_out: usize) -> (Routes<'a>, Growth) {
        let asking_group = crate::spawn::group_that_may_ask();
        let (suspects, others): (_, Vec<_>) =
            (0..hosts.len()).partition(|&host| survey::may_be_here(&hosts[host]));
        let mut growth =
            Growth::new(hosts.len(), fan_out.saturating_mul(2), asking_group.is_some());
        others.iter().take(fan_out).for_each(|&host| growth.place(host, None));
        let (is_here, surveyed) = (vec![false; hosts.len()], vec![None; hosts.len()]);
        (Routes { hosts, fan_out, asking_group, suspects, others, is_here, surveyed }, growth)
    }

    /// Asks ssh about the remaining hosts, until `deadline` at the latest, and places them.
    pub fn place_the_rest(&mut self, growth: &mut Growth, deadline: Instant) {
        for &host in &self.suspects {
            self.is_here[host] = survey::is_here(&self.hosts[host], deadline);
            growth.place(host, None);
        }
        if self.others.len() <= self.fan_out {
            return;
        }
        let listed = self.others.iter().map(|&host| self.hosts[host].clone()).collect();
        let results = survey::survey_all(listed, deadline);
        let groups: Vec<_> = results.iter().map(|it| it.as_ref().map(|it| &it.jumps)).collect();
        let parents = growth::parents(&groups, self.fan_out);
        for ((&host, parent), result) in
            self.others.iter().zip(parents).zip(results).skip(self.fan_out)
        {
            growth.place(host, parent.map(|parent| self.others[parent]));
            self.surveyed[host] = result;
        }
    }

    pub fn get(&self, host: usize, attempt: Attempt, patience: Duration) -> Route {
        let destination = self.hosts[host].to_string();
        match (attempt, &self.surveyed[host], self.asking_group) {
            _ if self.is_here[host] => Route::Here,
            (Attempt::Beneath(_), Some(surveyed), _) => Route::Pinned(surveyed.pinned.clone()),
            (Attempt::Prompting, _, Some(group)) => Route::Prompting(destination, group),
            _ => Route::Ssh(destination, patience),
        }
    }
}
