//! A rank's two teams in a call that spans islands: its crew, and the ranks that speak for the crews.

use super::layout::Crews;
use super::team::Team;
use std::borrow::Cow;

pub struct Seats<'a> {
    whole: &'a Team<'a>,
    pub crew: Team<'a>,
    /// The crew's ranks in the whole team.
    pub members: &'a [usize],
    /// Which of the crew speaks for it.
    pub speaker: usize,
    /// Where that rank comes among the speakers. The root is the first.
    pub turn: usize,
    speakers: Option<Cow<'a, [usize]>>,
}

impl<'a> Seats<'a> {
    /// A call with no root takes rank 0 for one, so that each crew's leader speaks for it.
    pub fn new(whole: &'a Team<'a>, crews: &'a Crews, root: usize) -> Self {
        let members = crews.members(crews.crew_of(whole.rank));
        let (crew, turn) =
            (whole.part(members, crews.place_of(whole.rank)), crews.turn_of(whole.rank, root));
        let speaker = if turn == 0 { crews.place_of(root) } else { 0 };
        let speakers = (crew.rank == speaker).then(|| crews.speakers(root));
        Self { whole, crew, members, speaker, turn, speakers }
    }

    /// The speakers, if this rank is one.
    pub fn speakers(&self) -> Option<Team<'_>> {
        Some(self.whole.part(self.speakers.as_deref()?, self.turn))
    }
}
