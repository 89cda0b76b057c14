//! Counts the sampled stacks of each rank.

use std::collections::BTreeMap;

use foldhash::HashMap;
use muster_trace_file::{Frame, Place, Record, Stacks};

use crate::Outbox;
use crate::mappings::Mappings;
use crate::places::Places;

/// Past so many different stacks of one rank, a new one counts under its innermost place alone.
const MAX_STACKS: usize = 50_000;

#[derive(Default)]
pub struct Samples(BTreeMap<u32, HashMap<Vec<u32>, u64>>);

impl Samples {
    /// `bytes` are from a ring of [`muster_trace::LaneKind::Samples`].
    pub fn add(
        &mut self,
        rank: u32,
        bytes: &[u8],
        site_names: &[String],
        mappings: &mut Mappings,
        places: &mut Places,
    ) {
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let (counts, mut rest) = (self.0.entry(rank).or_default(), &words[..]);
        while let Some(&[length, weight, open_site]) = rest.split_off(..3)
            && let Some(mut addresses) = rest.split_off(..length as usize)
        {
            let mut stack = Vec::new();
            // What MPI does within a call is the call's, under the name that the program knows.
            if let Some(name) =
                open_site.checked_sub(1).and_then(|site| site_names.get(site as usize))
            {
                let inner = addresses.iter().position(|&it| mappings.is_recorders(it));
                addresses = &addresses[inner.unwrap_or(addresses.len())..];
                let frames = vec![Frame { function: name.clone(), ..Frame::default() }];
                stack.push(places.number(Place { module: "MPI".into(), frames }));
            }
            for (position, &address) in addresses.iter().enumerate() {
                if !mappings.is_recorders(address) {
                    stack.push(mappings.place_of(address, places));
                } else if position == 0 && stack.is_empty() {
                    let frames =
                        vec![Frame { function: "(muster's recorder)".into(), ..Frame::default() }];
                    stack.push(places.number(Place { module: String::new(), frames }));
                }
            }
            if counts.len() >= MAX_STACKS && !counts.contains_key(&stack) {
                stack.truncate(1);
            }
            *counts.entry(stack).or_default() += u64::from(weight as u32);
        }
    }

    pub fn send(self, outbox: &Outbox) {
        for (rank, counts) in self.0.into_iter().filter(|(_, counts)| !counts.is_empty()) {
            outbox.send(Record::Stacks(Stacks { rank, counts: counts.into_iter().collect() }));
        }
    }
}
