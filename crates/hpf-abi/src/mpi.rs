//! A team on a communicator, through MPICH's binary interface.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::rc::Rc;
use std::sync::OnceLock;

use muster_hpf::{Combining, Kind, Network, Result, Team, Transfers};

const WORLD: c_int = 0x4400_0000;
const COMM_NULL: c_int = 0x0400_0000;
const MAX: c_int = 0x5800_0001;
const SUM: c_int = 0x5800_0003;
const DATATYPE_NULL: c_int = 0x0c00_0000;
const UINT64: c_int = 0x4c00_083e;
const IN_PLACE: *mut u8 = without_provenance_mut(usize::MAX);
const STATUSES_IGNORE: *mut c_void = without_provenance_mut(1);
const MAX_ERROR_STRING: usize = 512;

type Deleter = unsafe extern "C" fn(c_int, c_int, *mut c_void, *mut c_void) -> c_int;

unsafe extern "C" {
    fn MPI_Initialized(flag: &mut c_int) -> c_int;
    fn MPI_Finalized(flag: &mut c_int) -> c_int;
    fn MPI_Init(count: *mut c_int, words: *mut c_void) -> c_int;
    fn MPI_Finalize() -> c_int;
    fn PMPI_Error_string(code: c_int, text: *mut c_char, length: &mut c_int) -> c_int;
    fn PMPI_Comm_rank(comm: c_int, rank: &mut c_int) -> c_int;
    fn PMPI_Comm_size(comm: c_int, size: &mut c_int) -> c_int;
    fn PMPI_Comm_test_inter(comm: c_int, flag: &mut c_int) -> c_int;
    fn PMPI_Comm_create_keyval(
        copier: *mut c_void,
        deleter: Deleter,
        key: &mut c_int,
        extra: *mut c_void,
    ) -> c_int;
    fn PMPI_Comm_get_attr(
        comm: c_int,
        key: c_int,
        value: &mut *mut c_void,
        flag: &mut c_int,
    ) -> c_int;
    fn PMPI_Comm_set_attr(comm: c_int, key: c_int, value: *mut c_void) -> c_int;
    fn MPI_Comm_dup(comm: c_int, duplicate: &mut c_int) -> c_int;
    fn MPI_Comm_set_name(comm: c_int, name: *const c_char) -> c_int;
    fn MPI_Comm_free(comm: &mut c_int) -> c_int;
    fn MPI_Allreduce(
        from: *mut u8,
        to: *mut u64,
        count: c_int,
        datatype: c_int,
        op: c_int,
        comm: c_int,
    ) -> c_int;
    fn MPI_Scan(
        from: *mut u8,
        to: *mut u64,
        count: c_int,
        datatype: c_int,
        op: c_int,
        comm: c_int,
    ) -> c_int;
    fn MPI_Alltoall(
        from: *mut u8,
        sent: c_int,
        sent_type: c_int,
        to: *mut u64,
        count: c_int,
        datatype: c_int,
        comm: c_int,
    ) -> c_int;
    fn MPI_Allgather(
        from: *mut u8,
        sent: c_int,
        sent_type: c_int,
        to: *mut u8,
        count: c_int,
        datatype: c_int,
        comm: c_int,
    ) -> c_int;
    fn MPI_Isend_c(
        from: *const u8,
        count: i64,
        datatype: c_int,
        rank: c_int,
        tag: c_int,
        comm: c_int,
        request: &mut c_int,
    ) -> c_int;
    fn MPI_Irecv_c(
        to: *mut u8,
        count: i64,
        datatype: c_int,
        rank: c_int,
        tag: c_int,
        comm: c_int,
        request: &mut c_int,
    ) -> c_int;
    fn MPI_Waitall(count: c_int, requests: *mut c_int, statuses: *mut c_void) -> c_int;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Makes a call, all of whose arguments must be as MPI wants them.
macro_rules! mpi {
    ($call:expr) => {{
        // SAFETY: each buffer is a slice of the length that is given, and MPI checks the handles.
        let code = unsafe { $call };
        if code == 0 { Ok(()) } else { Err(explain(code)) }
    }};
}

#[cold]
fn explain(code: c_int) -> String {
    let (mut text, mut length) = ([0_u8; MAX_ERROR_STRING], 0);
    // SAFETY: it has the room that MPI asks for.
    unsafe { PMPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    format!("MPI has failed: {}", String::from_utf8_lossy(&text[..length as usize]))
}

fn is_finalized() -> bool {
    let mut flag = 0;
    mpi!(MPI_Finalized(&mut flag)).is_err() || flag != 0
}

fn start() -> Result<()> {
    // A rank that fails must not wait for the others.
    extern "C" fn finish(status: c_int, _: *mut c_void) {
        if status == 0 && !is_finalized() {
            let _ = mpi!(MPI_Finalize());
        }
    }
    let mut is_started = 0;
    mpi!(MPI_Initialized(&mut is_started))?;
    if is_started == 0 {
        mpi!(MPI_Init(null_mut(), null_mut()))?;
        mpi!(on_exit(finish, null_mut()))?;
    }
    Ok(())
}

pub fn world_size() -> Result<c_int> {
    let mut size = 0;
    start().and_then(|()| mpi!(PMPI_Comm_size(WORLD, &mut size))).and(Ok(size))
}

pub fn world_rank() -> Result<c_int> {
    let mut rank = 0;
    start().and_then(|()| mpi!(PMPI_Comm_rank(WORLD, &mut rank))).and(Ok(rank))
}

/// It is made once, and kept as an attribute of the program's communicator.
pub fn team_of(comm: c_int) -> Result<Team> {
    unsafe extern "C" fn forget(_: c_int, _: c_int, team: *mut c_void, _: *mut c_void) -> c_int {
        // SAFETY: it was boxed below.
        drop(unsafe { Box::from_raw(team.cast::<Team>()) });
        0
    }
    static KEY: OnceLock<Result<c_int>> = OnceLock::new();
    start()?;
    let (mut key, mut kept, mut is_kept, mut is_inter) = (0, null_mut(), 0, 0);
    if comm == COMM_NULL
        || mpi!(PMPI_Comm_test_inter(comm, &mut is_inter)).map(|()| is_inter != 0)?
    {
        return Err("DISTRIBUTE: an array needs an intracommunicator".into());
    }
    let key = KEY
        .get_or_init(|| {
            mpi!(PMPI_Comm_create_keyval(null_mut(), forget, &mut key, null_mut())).and(Ok(key))
        })
        .clone()?;
    mpi!(PMPI_Comm_get_attr(comm, key, &mut kept, &mut is_kept))?;
    if is_kept == 0 {
        let mut own = Duplicate { comm: COMM_NULL, rank: 0, size: 0, agreements: Cell::new(0) };
        mpi!(MPI_Comm_dup(comm, &mut own.comm))?;
        mpi!(MPI_Comm_set_name(own.comm, c"arrays".as_ptr()))?;
        mpi!(PMPI_Comm_rank(comm, &mut own.rank))?;
        mpi!(PMPI_Comm_size(comm, &mut own.size))?;
        kept = Box::into_raw(Box::new(Rc::new(own) as Team)).cast();
        mpi!(PMPI_Comm_set_attr(comm, key, kept))?;
    }
    // SAFETY: it lasts until the communicator is freed.
    Ok(unsafe { &*kept.cast::<Team>() }.clone())
}

struct Duplicate {
    comm: c_int,
    rank: c_int,
    size: c_int,
    agreements: Cell<u64>,
}

impl Drop for Duplicate {
    fn drop(&mut self) {
        if self.comm != COMM_NULL && !is_finalized() {
            let _ = mpi!(MPI_Comm_free(&mut self.comm));
        }
    }
}

/// The datatype of the numbers that `bytes` of this kind consist of, and their count.
fn numbers(kind: Kind, bytes: usize) -> (i64, c_int) {
    let datatype = match kind.part() {
        Kind::I8 => 0x4c00_0137,
        Kind::I16 => 0x4c00_0238,
        Kind::I32 => 0x4c00_0439,
        Kind::I64 => 0x4c00_083a,
        Kind::F32 => 0x4c00_040a,
        _ => 0x4c00_080b,
    };
    ((bytes / kind.part().bytes()) as i64, datatype)
}

impl Network for Duplicate {
    fn rank(&self) -> u32 {
        self.rank as u32
    }

    fn size(&self) -> u32 {
        self.size as u32
    }

    fn agreements(&self) -> &Cell<u64> {
        &self.agreements
    }

    fn allreduce(&self, numbers: &mut [u64], how: Combining) -> Result<()> {
        let op = if matches!(how, Combining::Sum) { SUM } else { MAX };
        mpi!(MPI_Allreduce(
            IN_PLACE,
            numbers.as_mut_ptr(),
            numbers.len() as c_int,
            UINT64,
            op,
            self.comm
        ))
    }

    fn running_sum(&self, numbers: &mut [u64]) -> Result<()> {
        mpi!(MPI_Scan(
            IN_PLACE,
            numbers.as_mut_ptr(),
            numbers.len() as c_int,
            UINT64,
            SUM,
            self.comm
        ))
    }

    fn alltoall(&self, numbers: &mut [u64]) -> Result<()> {
        mpi!(MPI_Alltoall(IN_PLACE, 0, DATATYPE_NULL, numbers.as_mut_ptr(), 1, UINT64, self.comm))
    }

    fn allgather(&self, kind: Kind, all: &mut [u8]) -> Result<()> {
        let (count, datatype) = numbers(kind, all.len() / self.size as usize);
        mpi!(MPI_Allgather(
            IN_PLACE,
            0,
            DATATYPE_NULL,
            all.as_mut_ptr(),
            count as c_int,
            datatype,
            self.comm
        ))
    }

    unsafe fn start(
        &self,
        kind: Kind,
        tag: u16,
        sends: &[(u32, &[u8])],
        receives: &mut [(u32, &mut [u8])],
    ) -> Result<Transfers> {
        let mut requests = vec![0; receives.len() + sends.len()];
        let (incoming, outgoing) = requests.split_at_mut(receives.len());
        for ((rank, room), request) in receives.iter_mut().zip(incoming) {
            let (count, datatype) = numbers(kind, room.len());
            mpi!(MPI_Irecv_c(
                room.as_mut_ptr(),
                count,
                datatype,
                *rank as c_int,
                tag.into(),
                self.comm,
                request
            ))?;
        }
        for ((rank, bytes), request) in sends.iter().zip(outgoing) {
            let (count, datatype) = numbers(kind, bytes.len());
            mpi!(MPI_Isend_c(
                bytes.as_ptr(),
                count,
                datatype,
                *rank as c_int,
                tag.into(),
                self.comm,
                request
            ))?;
        }
        Ok(Box::new(move || match requests.len() {
            0 => Ok(()),
            count => mpi!(MPI_Waitall(count as c_int, requests.as_mut_ptr(), STATUSES_IGNORE)),
        }))
    }
}
