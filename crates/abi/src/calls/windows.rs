//! Making windows and memory for them, and synchronising them.

use muster_mpi::{Backing, Destination, LockKind, WindowHints};

use super::prelude::*;
use crate::boundary::window::make_window;
use crate::objects::info::MEMORY_KINDS;
use crate::objects::window::WinObject;

pub fn alloc_mem(size: usize, info: Option<&Info>, base: Out<*mut c_void>) -> Result {
    const CACHE_LINE_BYTES: usize = 64;
    let alignment = window_hints(info).alignment().max(CACHE_LINE_BYTES);
    let memory = universe()?.allocate_mappable(size, alignment).map(<*mut u8>::cast);
    let memory = memory.or_else(|| state().allocations.allocate(size, alignment));
    base.set(memory.ok_or_else(|| fault!(ERR_NO_MEM, "there is no memory for {size} bytes"))?)
}

pub fn free_mem(base: *mut c_void) -> Result {
    ensure!(
        base.is_null() || universe()?.free_mappable(base.cast()) || state().allocations.free(base),
        ERR_BASE,
        "base did not come from MPI_Alloc_mem, or has been freed already"
    );
    Ok(())
}

fn window_hints(info: Option<&Info>) -> WindowHints {
    let mut hints = WindowHints::default();
    hints.update(&info.map(Info::pairs).unwrap_or_default());
    hints
}

/// Returns the address of the caller's part.
fn create(
    backing: Backing,
    unit: usize,
    info: Option<&Info>,
    of: &CommObject,
    win: Out<MPI_Win>,
) -> Result<*mut c_void> {
    win.set(WIN_NULL)?;
    let hints = window_hints(info);
    let window = make_window(&of.comm, backing, unit, &hints)?;
    let address = window.own_part().address.cast();
    win.set(state().windows.insert_with(|handle| WinObject::new(handle, window, hints))?)?;
    Ok(address)
}

fn length_at(base: *mut c_void, size: Number) -> Result<usize> {
    let size = size.natural(ERR_SIZE)?;
    ensure!(
        size == 0 || !base.is_null(),
        ERR_ARG,
        "base is a null pointer, but size is {size}; check that it was allocated"
    );
    Ok(size)
}

pub fn win_create(
    base: *mut c_void,
    size: Number,
    unit: Number,
    info: Option<&Info>,
    of: &CommObject,
    win: Out<MPI_Win>,
) -> Result {
    let backing = Backing::Given(base.cast(), length_at(base, size)?);
    create(backing, unit.natural(ERR_DISP)?, info, of, win).map(drop)
}

pub fn win_allocate(
    size: Number,
    unit: Number,
    info: Option<&Info>,
    of: &CommObject,
    base: Out<*mut c_void>,
    win: Out<MPI_Win>,
) -> Result {
    let backing = Backing::Allocated(size.natural(ERR_SIZE)?);
    base.set(create(backing, unit.natural(ERR_DISP)?, info, of, win)?)
}

pub fn win_allocate_shared(
    size: Number,
    unit: Number,
    info: Option<&Info>,
    of: &CommObject,
    base: Out<*mut c_void>,
    win: Out<MPI_Win>,
) -> Result {
    let backing = Backing::Shared(size.natural(ERR_SIZE)?);
    base.set(create(backing, unit.natural(ERR_DISP)?, info, of, win)?)
}

pub fn win_create_dynamic(info: Option<&Info>, of: &CommObject, win: Out<MPI_Win>) -> Result {
    create(Backing::Dynamic, 1, info, of, win).map(drop)
}

pub fn win_shared_query(
    win: &WinObject,
    rank: i32,
    size: NumberOut,
    unit: NumberOut,
    base: Out<*mut c_void>,
) -> Result {
    let part = win.window.part((rank != PROC_NULL).then_some(rank))?;
    size.set(part.bytes)?;
    unit.set(part.unit_bytes)?;
    base.set(part.address.cast::<c_void>())
}

pub fn win_attach(win: &WinObject, base: *mut c_void, size: Number) -> Result {
    Ok(win.window.attach(base.cast(), length_at(base, size)?)?)
}

pub fn win_detach(win: &WinObject, Address(base): Address) -> Result {
    Ok(win.window.detach(base)?)
}

pub fn win_free(win: Out<MPI_Win>) -> Result {
    let WinObject { window, handle, attributes, .. } = state().windows.get(win.get(), "win")?;
    // A callback may read the window's memory or free it, so the other ranks must have finished first.
    let freed = window.finish().map_err(Fault::from).and_then(|()| attributes.delete_all());
    freed.map_err(|fault| fault.on(*handle))?;
    window.free()?;
    state().windows.remove(*handle);
    win.set(WIN_NULL)
}

pub fn win_get_group(win: &WinObject, group: Out<MPI_Group>) -> Result {
    group.keep(win.window.group().clone())
}

pub fn win_set_info(win: &WinObject, info: Option<&Info>) -> Result {
    win.hints.borrow_mut().update(&info.map(Info::pairs).unwrap_or_default());
    Ok(())
}

pub fn win_get_info(win: &WinObject, info: Out<MPI_Info>) -> Result {
    info.set(
        state().infos.insert(Info::from_pairs(win.hints.borrow().pairs().chain([MEMORY_KINDS])))?,
    )
}

fn asserts(assertions: i32, mode: i32) -> Result<bool> {
    const ALL: i32 = MODE_NOCHECK | MODE_NOSTORE | MODE_NOPUT | MODE_NOPRECEDE | MODE_NOSUCCEED;
    ensure!(
        assertions & !ALL == 0,
        ERR_ASSERT,
        "assertions is {assertions}, but must be 0, or modes such as MPI_MODE_NOCHECK joined with |"
    );
    Ok(assertions & mode != 0)
}

pub fn win_fence(assertions: i32, win: &WinObject) -> Result {
    Ok(win.window.fence(asserts(assertions, MODE_NOSUCCEED)?)?)
}

pub fn win_post(group: &Group, assertions: i32, win: &WinObject) -> Result {
    Ok(win.window.post(group, !asserts(assertions, MODE_NOCHECK)?)?)
}

pub fn win_start(group: &Group, assertions: i32, win: &WinObject) -> Result {
    Ok(win.window.start(group, !asserts(assertions, MODE_NOCHECK)?)?)
}

pub fn win_complete(win: &WinObject) -> Result {
    Ok(win.window.complete()?)
}

pub fn win_wait(win: &WinObject) -> Result {
    Ok(win.window.wait()?)
}

pub fn win_test(win: &WinObject, flag: Out<i32>) -> Result {
    flag.set(win.window.test()?)
}

pub fn win_lock(lock_type: i32, rank: Destination, assertions: i32, win: &WinObject) -> Result {
    ensure!(
        [LOCK_SHARED, LOCK_EXCLUSIVE].contains(&lock_type),
        ERR_LOCKTYPE,
        "lock_type is {lock_type}, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"
    );
    let kind = if lock_type == LOCK_SHARED { LockKind::Shared } else { LockKind::Exclusive };
    Ok(win.window.lock(kind, rank, !asserts(assertions, MODE_NOCHECK)?)?)
}

pub fn win_unlock(rank: Destination, win: &WinObject) -> Result {
    Ok(win.window.unlock(rank)?)
}

pub fn win_lock_all(assertions: i32, win: &WinObject) -> Result {
    Ok(win.window.lock_all(!asserts(assertions, MODE_NOCHECK)?)?)
}

pub fn win_unlock_all(win: &WinObject) -> Result {
    Ok(win.window.unlock_all()?)
}

#[inline(always)]
pub fn win_flush(rank: Destination, win: &WinObject) -> Result {
    Ok(win.window.flush(rank)?)
}

#[inline(always)]
pub fn win_flush_local(rank: Destination, win: &WinObject) -> Result {
    Ok(win.window.flush_locally(rank)?)
}

pub fn win_flush_all(win: &WinObject) -> Result {
    Ok(win.window.flush_all()?)
}

pub fn win_flush_local_all(win: &WinObject) -> Result {
    Ok(win.window.flush_all_locally()?)
}

pub fn win_sync(win: &WinObject) -> Result {
    win.window.synchronise();
    Ok(())
}
