//! MPI-IO.
//!
//! This file keeps a file's state and finds where an access goes. `transfer` then moves the bytes,
//! through `direct` or, as `plan` decides, through `two_phase`. Only `disk` and `open` touch the
//! file system.

mod access;
mod agree;
mod coverage;
mod direct;
mod disk;
mod hints;
mod mapped_word;
mod open;
mod plan;
mod pointer;
mod system;
mod transfer;
mod two_phase;
mod view;

pub use access::{Access, Converter, Representation};
pub use hints::Hint;
pub use open::OpenMode;

use crate::collective::Team;
use crate::comm::Channel;
use crate::error::refuse;
use crate::{Comm, Datatype, Error, Group, Request, Result, Status};
use agree::share;
use disk::{Direction, Disk};
use hints::{Buffering, Hints};
use pointer::SharedPointer;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use transfer::Transfer;
use view::View;

/// A file that the ranks of a communicator have opened together. Offsets and pointers count the
/// view's elementary types.
pub struct File(Rc<Open>);

struct Open {
    /// The file's own, so that its messages meet no others.
    comm: Comm,
    /// As the program gave it.
    name: String,
    disk: Disk,
    mode: OpenMode,
    /// Whether one rank can access it for another: it is neither a device nor a copy on each host.
    is_one_file: bool,
    /// The ranks in the order in which they become aggregators.
    candidates: Vec<usize>,
    view: RefCell<Rc<View>>,
    hints: Cell<Hints>,
    is_atomic: Cell<bool>,
    pointer: Cell<u64>,
    shared: SharedPointer,
}

/// Where an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At this offset.
    At(i64),
    /// At the rank's own pointer, which moves past it.
    Own,
    /// At the shared pointer, which moves past it. In a collective access the ranks go in order.
    Shared,
}

/// What a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Start,
    /// The pointer.
    Current,
    /// The end of the file.
    End,
}

fn not_negative(value: i128, what: &str) -> Result<u64> {
    if !(0..=i64::MAX.into()).contains(&value) {
        refuse!(Argument, "{what} is {value}, but it must be from 0 to {}", i64::MAX);
    }
    Ok(value as u64)
}

impl Open {
    fn view(&self) -> Rc<View> {
        Rc::clone(&self.view.borrow())
    }

    fn share<const WORDS: usize>(&self, own: Result<[u64; WORDS]>) -> Result<Vec<[u64; WORDS]>> {
        self.comm.runtime().block_on(share(&self.comm.team(), own))
    }

    /// Checks that every rank gives the same argument.
    fn check_same(&self, own: Result<u64>) -> Result<u64> {
        let all = self.share(own.map(|value| [value]))?;
        if let Some(rank) = all.iter().position(|value| *value != all[0]) {
            refuse!(
                NotSame,
                "ranks 0 and {rank} give different values for {}, but all must give the same",
                self.disk.path.display()
            );
        }
        Ok(all[0][0])
    }

    /// Rank 0 acts on the argument once all ranks have come, and none goes on until it has.
    fn on_first_rank(
        &self,
        argument: Result<u64>,
        act: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let argument = self.check_same(argument)?;
        self.after_first_rank(|| act(argument))
    }

    fn after_first_rank(&self, act: impl FnOnce() -> Result<()>) -> Result<()> {
        self.agree(if self.comm.rank() == 0 { act() } else { Ok(()) })
    }

    fn agree(&self, own: Result<()>) -> Result<()> {
        self.share(own.map(|()| [])).map(drop)
    }

    fn adopt_hints(&self, given: Result<&[Hint]>) -> Result<()> {
        let hints = given.map(|given| self.hints.get().with(given, self.candidates.len()));
        let all = self.share(hints.clone().map(|hints| hints.buffering.to_words()))?;
        self.hints.set(Hints { buffering: Buffering::from_words(all[0]), ..hints? });
        Ok(())
    }

    fn check_direction(&self, direction: Direction) -> Result<()> {
        let path = self.disk.path.display();
        match direction {
            Direction::Read if !self.mode.read => {
                refuse!(Access, "cannot read {path}, which was opened with MPI_MODE_WRONLY")
            }
            Direction::Write if !self.mode.write => {
                refuse!(ReadOnly, "cannot change {path}, which was opened with MPI_MODE_RDONLY")
            }
            _ => Ok(()),
        }
    }

    fn check_not_sequential(&self) -> Result<()> {
        if self.mode.sequential {
            refuse!(
                UnsupportedOperation,
                "{} was opened with MPI_MODE_SEQUENTIAL, which allows only shared and ordered reads and writes",
                self.disk.path.display()
            );
        }
        Ok(())
    }

    /// How many elementary types an access takes, if it is allowed.
    fn units_of(&self, access: &Access<'_>) -> Result<u64> {
        self.check_direction(access.direction)?;
        let (bytes, view, path) = (access.file_bytes()?, self.view(), self.disk.path.display());
        if !bytes.is_multiple_of(view.unit_bytes) {
            refuse!(
                Datatype,
                "the data takes {bytes} bytes, but the view of {path} has an elementary type of {}; access whole ones",
                view.unit_bytes
            );
        } else if bytes > 0 && view.is_empty() && access.direction == Direction::Write {
            refuse!(
                Datatype,
                "there are {bytes} bytes to write, but the view of {path} has an empty file type"
            );
        }
        Ok(bytes / view.unit_bytes)
    }

    fn transfer_at<'a>(
        self: &Rc<Self>,
        start: u64,
        units: u64,
        access: Access<'a>,
    ) -> Result<Transfer<'a>> {
        let unit_bytes = i128::from(self.view().unit_bytes);
        let end = not_negative(
            (i128::from(start) + i128::from(units)).saturating_mul(unit_bytes),
            "the end of the access, in bytes of the view,",
        )?;
        Transfer::new(self, access, start * unit_bytes as u64..end)
    }

    /// Finds where an access goes, and moves its pointer past it.
    fn transfer<'a>(self: &Rc<Self>, place: Place, access: Access<'a>) -> Result<Transfer<'a>> {
        let units = self.units_of(&access)?;
        if place != Place::Shared {
            self.check_not_sequential()?;
        }
        match place {
            Place::At(offset) => {
                self.transfer_at(not_negative(offset.into(), "the offset")?, units, access)
            }
            Place::Own => {
                let start = self.pointer.get();
                self.transfer_at(start, units, access).inspect(|_| self.pointer.set(start + units))
            }
            Place::Shared => self.transfer_at(self.shared.advance(units)?, units, access),
        }
    }

    /// [`Self::transfer`] for a collective access.
    fn transfer_in_order<'a>(
        self: &Rc<Self>,
        place: Place,
        access: Result<Access<'a>>,
    ) -> Result<Result<Transfer<'a>>> {
        if place != Place::Shared {
            return Ok(access.and_then(|access| self.transfer(place, access)));
        }
        let units = access.as_ref().map_err(Error::clone).and_then(|access| self.units_of(access));
        let (all, rank) = (self.share(units.map(|units| [units]))?, self.comm.rank() as usize);
        let before =
            |rank: usize| all[..rank].iter().map(|&[units]| units).fold(0, u64::saturating_add);
        let first = if rank == 0 { self.shared.advance(before(all.len())) } else { Ok(0) };
        let [first] = self.share(first.map(|first| [first]))?[0];
        Ok(self.transfer_at(first.saturating_add(before(rank)), all[rank][0], access?))
    }

    fn target(
        &self,
        offset: i64,
        whence: Whence,
        current: impl FnOnce() -> Result<u64>,
    ) -> Result<u64> {
        self.check_not_sequential()?;
        let base = match whence {
            Whence::Start => 0,
            Whence::Current => current()?,
            Whence::End => self.view().units_before(self.disk.size()?),
        };
        not_negative(i128::from(base) + i128::from(offset), "the position that the seek leads to")
    }
}

impl File {
    /// Reads or writes alone. The status counts the bytes of memory that moved, which fall short
    /// only at the end of the file.
    pub fn access(&self, place: Place, access: Access<'_>) -> Result<Status> {
        self.0.transfer(place, access)?.alone()
    }

    /// [`Self::access`], where only an error in the arguments is returned at once.
    pub fn start(&self, place: Place, access: Access<'_>) -> Result<Request> {
        Ok(Request::finished(self.0.comm.runtime(), self.0.transfer(place, access)?.alone()))
    }

    /// Reads or writes together with the other ranks. Collective. A rank whose arguments are wrong
    /// gives the reason instead, so that the others fail too and do not wait for ever.
    pub fn access_all(&self, place: Place, access: Result<Access<'_>>) -> Result<Status> {
        let transfer = self.0.transfer_in_order(place, access)?;
        let comm = &self.0.comm;
        comm.runtime().block_on(Transfer::together(&self.0, &comm.team(), transfer))
    }

    /// Starts [`Self::access_all`], on memory that lasts. Collective. An error in the arguments is
    /// returned at once, and ends the other ranks' requests.
    pub fn start_all(&self, place: Place, access: Result<Access<'static>>) -> Result<Request> {
        let transfer = self.0.transfer_in_order(place, access)?;
        let (file, tag) = (Rc::clone(&self.0), self.0.comm.next_collective_tag());
        let refusal = transfer.as_ref().err().cloned();
        let request = Request::of_task(self.0.comm.runtime(), async move {
            Transfer::together(&file, &Team::of_all(&file.comm, Channel::Collective, tag), transfer)
                .await
        });
        refusal.map_or(Ok(request), Err)
    }

    /// Makes this rank see the bytes that copies of the file type select, from `displacement` on, or
    /// with none from where the shared pointer is. `types` are the elementary and the file type, in
    /// bytes of the file. The pointers go to 0, and the displacement is returned. Collective.
    pub fn set_view(
        &self,
        displacement: Option<i64>,
        types: Result<[Datatype; 2]>,
        hints: &[Hint],
    ) -> Result<u64> {
        let open = &*self.0;
        // All shared accesses have begun before the pointer is read, and all have read it before it moves.
        if open.mode.sequential {
            open.agree(Ok(()))?;
        }
        let displacement = match displacement {
            Some(bytes) => not_negative(bytes.into(), "the displacement"),
            None if open.mode.sequential => {
                self.shared_position().and_then(|at| self.byte_offset(at as i64))
            }
            None => Err(Error::new(
                crate::ErrorClass::Argument,
                "MPI_DISPLACEMENT_CURRENT is only for a file opened with MPI_MODE_SEQUENTIAL",
            )),
        };
        let view =
            types.and_then(|[unit, tile]| View::new(displacement?, &unit, &tile, open.mode.write));
        open.adopt_hints(view.as_ref().map(|_| hints).map_err(Error::clone))?;
        open.shared.set(0);
        open.agree(Ok(()))?;
        open.pointer.set(0);
        open.view.replace(Rc::new(view?));
        Ok(open.view().displacement)
    }

    /// The byte of the file at which an offset lies.
    pub fn byte_offset(&self, offset: i64) -> Result<u64> {
        let view = self.0.view();
        let position = not_negative(
            i128::from(offset) * i128::from(view.unit_bytes),
            "the offset, in bytes of the view,",
        )?;
        not_negative(view.offset_of(position), "the byte that the offset names")
    }

    /// Where the rank's own pointer is.
    pub fn position(&self) -> Result<u64> {
        self.0.check_not_sequential().map(|()| self.0.pointer.get())
    }

    /// Moves the rank's own pointer.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.0.target(offset, whence, || self.position()).map(|target| self.0.pointer.set(target))
    }

    /// Where the shared pointer is.
    pub fn shared_position(&self) -> Result<u64> {
        self.0.shared.advance(0)
    }

    /// Moves the shared pointer. Collective.
    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result<()> {
        let open = &*self.0;
        open.on_first_rank(whence.clone().map(|_| offset as u64), |_| {
            open.target(offset, whence?, || self.shared_position()).map(|at| open.shared.set(at))
        })
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<u64> {
        self.0.disk.size()
    }

    /// Cuts it short, or extends it with zeros. Collective.
    pub fn set_size(&self, bytes: i64) -> Result<()> {
        self.0.on_first_rank(self.new_size(bytes), |bytes| self.0.disk.resize(bytes))
    }

    /// Reserves room for its first `bytes`, and extends it if it is shorter. Collective.
    pub fn preallocate(&self, bytes: i64) -> Result<()> {
        self.0.on_first_rank(self.new_size(bytes), |bytes| self.0.disk.reserve(bytes))
    }

    fn new_size(&self, bytes: i64) -> Result<u64> {
        self.0.check_direction(Direction::Write)?;
        self.0.check_not_sequential()?;
        not_negative(bytes.into(), "the size")
    }

    /// Returns once every rank's writes are on the device. Collective.
    pub fn sync(&self) -> Result<()> {
        self.0.agree(self.0.disk.sync())
    }

    /// Whether accesses that overlap happen one after the other.
    pub fn is_atomic(&self) -> bool {
        self.0.is_atomic.get()
    }

    /// Sets [`Self::is_atomic`]. Collective.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        self.0.check_same(Ok(is_atomic.into())).map(|_| self.0.is_atomic.set(is_atomic))
    }

    /// The hints in force, and its name as `filename`.
    pub fn hints(&self) -> Vec<Hint> {
        let mut hints = self.0.hints.get().pairs();
        hints.push(("filename".into(), self.0.name.clone()));
        hints
    }

    /// Changes the hints that it knows, and ignores the rest. Collective.
    pub fn set_hints(&self, given: &[Hint]) -> Result<()> {
        self.0.adopt_hints(Ok(given))
    }

    /// The ranks that opened it.
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }
}
