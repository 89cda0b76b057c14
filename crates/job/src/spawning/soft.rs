//! The info key `soft`: the numbers of processes that a caller can do with.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A list of `a`, `a:b` and `a:b:step`, as the MPI standard defines it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Soft(Vec<[i32; 3]>);

impl FromStr for Soft {
    type Err = Error;

    fn from_str(text: &str) -> Result<Soft, Error> {
        let triplet = |item: &str| {
            let numbers: Option<Vec<i32>> =
                item.split(':').map(|it| it.trim().parse().ok()).collect();
            match numbers?[..] {
                [only] => Some([only, only, 1]),
                [first, last] => Some([first, last, 1]),
                [first, last, step] if step != 0 => Some([first, last, step]),
                _ => None,
            }
        };
        let triplets: Option<_> = text.split(',').map(triplet).collect();
        triplets.map(Soft).ok_or(Error::Expected("a list such as 1:8 or 2:10:2,7"))
    }
}

impl Soft {
    /// The most ranks, up to `wanted`, that fit into `room`; or else the fewest that will do.
    pub fn choose(&self, wanted: u32, room: u32) -> Option<u32> {
        let fitting = wanted.min(room);
        (1..=fitting).rev().chain(fitting + 1..=wanted).find(|&count| self.allows(count.into()))
    }

    fn allows(&self, count: i64) -> bool {
        self.0.iter().map(|triplet| triplet.map(i64::from)).any(|[first, last, step]| {
            let range = if step > 0 { first..=last } else { last..=first };
            range.contains(&count) && (count - first) % step == 0
        })
    }
}
