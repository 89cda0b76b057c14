//! The process that keeps one job on one node, for as long as its client holds it.

use muster_cluster::{Grant, Usage};
use muster_sched::{Holding, Reason, ShareEnd};
use muster_seal::Line;

use crate::network::{Packet, Process};
use crate::tasks::Script;
use crate::world::Surroundings;

const HOLD_PATIENCE_MS: u64 = 15_000;

pub struct Warden {
    pub holding: Holding,
    pub grant: Grant,
    pub line: Line,
    /// That of the batch task which it leads.
    pub script: Option<Script>,
    end_at_ms: Option<u64>,
    status: Option<u8>,
    reason: Option<Reason>,
}

impl Warden {
    pub fn new(holding: Holding, grant: Grant, line: Line, now_ms: u64) -> Warden {
        let end_at_ms = Some(now_ms + HOLD_PATIENCE_MS);
        Warden { holding, grant, line, script: None, end_at_ms, status: None, reason: None }
    }

    pub fn leading(self, script: Script) -> Warden {
        Warden { script: Some(script), end_at_ms: None, ..self }
    }

    pub fn cut_short(&mut self, reason: &Reason, around: &mut Surroundings) {
        if self.reason.is_none() {
            self.reason = Some(reason.clone());
            self.end_at_ms = Some(around.now_ms + around.random.pick(&[0, 0, 500, 5000]));
        }
    }

    pub fn turn(&mut self, process: Process, around: &mut Surroundings) -> Option<ShareEnd> {
        while let Some((line, packet)) = around.network.receive(process) {
            match packet {
                Packet::Hold => {
                    self.end_at_ms.take_if(|_| self.reason.is_none());
                    around.network.send(process, line, Packet::Answered);
                }
                Packet::Release(status) => (self.status, self.end_at_ms) = (Some(status), Some(0)),
                _ => self.end_at_ms = Some(0),
            }
        }
        if let Some(script) = self.script.as_ref().filter(|it| it.end_at_ms <= around.now_ms) {
            (self.status, self.end_at_ms) = (Some(script.status), Some(0));
        }
        self.end_at_ms.filter(|&time| time <= around.now_ms)?;
        around.network.exit(process);
        Some(ShareEnd {
            holding: self.holding.clone(),
            status: self.status,
            reason: self.reason.clone().or(self.status.is_none().then_some(Reason::Abandoned)),
            usage: Usage { cpu_seconds: 0.25, peak_memory_bytes: 0 },
            ended_at_ms: around.now_ms,
        })
    }
}
