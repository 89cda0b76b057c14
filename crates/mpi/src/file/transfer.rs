//! A read or write whose place is known, done alone or together with the other ranks.

use super::Open;
use super::access::Access;
use super::agree::{agree, share};
use super::direct::Direct;
use super::disk::Direction;
use super::hints::Hints;
use super::plan::{Claim, Plan};
use super::two_phase::TwoPhase;
use super::view::View;
use crate::collective::Team;
use crate::region::Region;
use crate::{Result, Status};
use std::ops::Range;
use std::rc::Rc;

pub struct Transfer<'a> {
    file: Rc<Open>,
    view: Rc<View>,
    /// Those of its start, on which all ranks agree however late each gets to the work.
    hints: Hints,
    access: Access<'a>,
    /// The positions that are still to move.
    left: Range<u64>,
    /// Offsets that hold them all.
    span: Range<u64>,
    /// How many of the memory's packed bytes have moved.
    done: usize,
}

impl<'a> Transfer<'a> {
    /// `part` is the stretch of the stream that the access takes.
    pub fn new(file: &Rc<Open>, access: Access<'a>, part: Range<u64>) -> Result<Self> {
        let view = file.view();
        let (left, span) = if part.is_empty() || view.is_empty() {
            (0..0, 0..0)
        } else {
            (part.clone(), view.span(&part)?)
        };
        Ok(Self {
            file: Rc::clone(file),
            view,
            hints: file.hints.get(),
            access,
            left,
            span,
            done: 0,
        })
    }

    pub fn alone(mut self) -> Result<Status> {
        let (file, span) = (Rc::clone(&self.file), self.span.clone());
        if !self.left.is_empty() {
            file.disk.guarding(&span, self.access.direction, file.is_atomic.get(), || {
                while !self.left.is_empty() {
                    let piece = self.access.piece(self.done)?;
                    let moved = self.directly(&piece.bytes)?;
                    self.advance(piece, moved)?;
                }
                Ok(())
            })?;
        }
        Ok(Status { bytes: self.done, ..Status::EMPTY })
    }

    /// Every rank calls this, even one that could not make its transfer. If one fails, all do.
    pub async fn together(file: &Open, team: &Team<'_>, own: Result<Self>) -> Result<Status> {
        let outcome = match own {
            own if team.size == 1 => return own?.alone(),
            own if file.is_atomic.get() => own.and_then(Self::alone),
            Ok(own) => own.in_passes(team).await?,
            Err(error) => {
                return Err(survey(team, Err(error)).await.expect_err("an error is shared"));
            }
        };
        agree(team, outcome.clone().map(drop)).await.and(outcome)
    }

    /// One pass, unless some rank converts more than a piece. All ranks know of the outer error,
    /// and only this one of the inner.
    async fn in_passes(mut self, team: &Team<'_>) -> Result<Result<Status>> {
        let mut outcome = Ok(());
        loop {
            let prepared = outcome.and_then(|()| {
                let start = if self.left.is_empty() { self.access.len() } else { self.done };
                let piece = self.access.piece(start)?;
                Ok((self.claim(&piece.bytes)?, piece))
            });
            let report = prepared.as_ref().map_err(Clone::clone);
            let report = report.map(|(claim, piece)| (claim, piece.packed.end < self.access.len()));
            let (claims, has_more) = survey(team, report).await?;
            let (claim, piece) = prepared?;
            let moved = match self.buffered(team, &claims, &piece.bytes).await {
                Some(outcome) => outcome.map(|()| claim.bytes as usize),
                None if claim.bytes == 0 => Ok(0),
                None => self.file.disk.guarding(&claim.span, self.access.direction, false, || {
                    self.directly(&piece.bytes)
                }),
            };
            outcome = moved.and_then(|moved| self.advance(piece, moved));
            if !has_more {
                return Ok(outcome.map(|()| Status { bytes: self.done, ..Status::EMPTY }));
            }
        }
    }

    fn directly(&self, bytes: &Region) -> Result<usize> {
        let direct =
            Direct { disk: &self.file.disk, view: &self.view, sieving: self.hints.sieving };
        direct.transfer(self.access.direction, self.left.start, bytes)
    }

    /// Moves the claimed bytes through aggregators, if that is the better way.
    async fn buffered(
        &self,
        team: &Team<'_>,
        claims: &[Claim],
        bytes: &Region,
    ) -> Option<Result<()>> {
        let (buffering, is_write) =
            (self.hints.buffering, self.access.direction == Direction::Write);
        let plan = Plan::new(
            claims,
            &buffering,
            if is_write { buffering.writes } else { buffering.reads },
        )?;
        let exchange = TwoPhase {
            team,
            disk: &self.file.disk,
            view: &self.view,
            plan: &plan,
            claims,
            aggregators: &self.file.candidates[..plan.aggregators],
            position: self.left.start,
            memory: &bytes.slice(0..claims[team.rank].bytes as usize),
        };
        Some(if is_write { exchange.write().await } else { exchange.read().await })
    }

    /// What the next `bytes` claim of the file. A read that may be buffered stops at its end.
    fn claim(&self, bytes: &Region) -> Result<Claim> {
        let (view, mut part) = (&self.view, self.left.start..self.left.start + bytes.len() as u64);
        let may_buffer = !part.is_empty() && self.file.is_one_file && view.is_ascending(&part);
        if may_buffer && self.access.direction == Direction::Read {
            part.end = view.first_from(self.file.disk.size()?, &part);
        }
        if part.is_empty() {
            return Ok(Claim::default());
        }
        let blocks = if may_buffer { view.blocks_in(&part).max(1) } else { 0 };
        Ok(Claim { span: view.span(&part)?, bytes: part.end - part.start, blocks })
    }

    fn advance(&mut self, piece: super::access::Piece, moved: usize) -> Result<()> {
        self.left.start =
            if moved < piece.bytes.len() { self.left.end } else { self.left.start + moved as u64 };
        self.done += self.access.settle(piece, moved)?;
        Ok(())
    }
}

/// Shares each rank's claim, and whether any rank has more to move after it.
async fn survey(team: &Team<'_>, own: Result<(&Claim, bool)>) -> Result<(Vec<Claim>, bool)> {
    let words = |(claim, has_more): (&Claim, bool)| {
        [claim.span.start, claim.span.end, claim.bytes, claim.blocks << 1 | u64::from(has_more)]
    };
    let all = share(team, own.map(words)).await?;
    let claims = all.iter().map(|&[start, end, bytes, last]| Claim {
        span: start..end,
        bytes,
        blocks: last >> 1,
    });
    Ok((claims.collect(), all.iter().any(|[.., last]| last & 1 == 1)))
}
