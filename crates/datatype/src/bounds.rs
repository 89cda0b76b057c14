//! Where a datatype begins and ends: MPI's lower and upper bounds, and those of its data alone.

use crate::Error;

/// One end of a type. A marked end was set by the user (`resized`, `MPI_LB`, `MPI_UB`), and
/// overrides every unmarked end in the types that are built from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    pub at: isize,
    pub marked: bool,
}

impl End {
    fn outermost(self, other: End, pick: fn(isize, isize) -> isize) -> End {
        match (self.marked, other.marked) {
            (true, false) => self,
            (false, true) => other,
            _ => End { at: pick(self.at, other.at), marked: self.marked },
        }
    }
}

/// The bounds of a type map. Every position is zero where there is nothing to bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub lower: End,
    pub upper: End,
    pub true_lower: isize,
    pub true_upper: isize,
    has_data: bool,
    alignment: usize,
}

impl Bounds {
    pub const EMPTY: Bounds = Bounds::of_value(0, 1);

    pub const fn of_value(size: usize, alignment: usize) -> Bounds {
        Bounds {
            lower: End { at: 0, marked: false },
            upper: End { at: size as isize, marked: false },
            true_lower: 0,
            true_upper: size as isize,
            has_data: size > 0,
            alignment,
        }
    }

    fn is_empty(&self) -> bool {
        !(self.has_data || self.lower.marked || self.upper.marked)
    }

    /// The bounds of `count` copies, the first at `offset` and the others `stride` bytes apart.
    pub fn repeated(self, offset: isize, count: usize, stride: isize) -> Result<Bounds, Error> {
        if count == 0 || self.is_empty() {
            return Ok(Bounds::EMPTY);
        }
        let span = (count - 1) as i128 * stride as i128;
        let (first, last) = (offset as i128 + span.min(0), offset as i128 + span.max(0));
        let shift = |at: isize, by: i128| {
            by.checked_add(at as i128).and_then(|at| at.try_into().ok()).ok_or(Error::Overflow)
        };
        let mut bounds = self;
        bounds.lower.at = shift(self.lower.at, first)?;
        bounds.upper.at = shift(self.upper.at, last)?;
        if self.has_data {
            bounds.true_lower = shift(self.true_lower, first)?;
            bounds.true_upper = shift(self.true_upper, last)?;
        }
        Ok(bounds)
    }

    pub fn union(self, other: Bounds) -> Bounds {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        let (true_lower, true_upper) = match (self.has_data, other.has_data) {
            (true, true) => {
                (self.true_lower.min(other.true_lower), self.true_upper.max(other.true_upper))
            }
            (true, false) => (self.true_lower, self.true_upper),
            (false, _) => (other.true_lower, other.true_upper),
        };
        Bounds {
            lower: self.lower.outermost(other.lower, isize::min),
            upper: self.upper.outermost(other.upper, isize::max),
            true_lower,
            true_upper,
            has_data: self.has_data || other.has_data,
            alignment: self.alignment.max(other.alignment),
        }
    }

    /// Rounds the extent up to the strictest member's alignment, as C does for a struct.
    pub fn padded(mut self) -> Result<Bounds, Error> {
        if !self.upper.marked {
            let padding = self.extent()?.wrapping_neg().rem_euclid(self.alignment as isize);
            self.upper.at = self.upper.at.checked_add(padding).ok_or(Error::Overflow)?;
        }
        Ok(self)
    }

    pub fn resized(mut self, lower: isize, extent: isize) -> Result<Bounds, Error> {
        self.lower = End { at: lower, marked: true };
        self.upper = End { at: lower.checked_add(extent).ok_or(Error::Overflow)?, marked: true };
        Ok(self)
    }

    /// The extent, once it and the true extent are known to fit.
    pub fn extent(&self) -> Result<isize, Error> {
        self.true_upper
            .checked_sub(self.true_lower)
            .and(self.upper.at.checked_sub(self.lower.at))
            .ok_or(Error::Overflow)
    }
}
