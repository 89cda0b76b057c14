//! The tool interface's performance variables and their sessions.

use muster_mpi::{Gauges, Universe};

use super::prelude::*;
use super::tool_catalogue::{STAGE_ENUM, tell};
use crate::boundary::untyped::{ToolHandle, Value, ValueOut, Wanted, WantedText};
use crate::tools::catalogue::{MEASURES, Measure};
use crate::tools::meter::Meter;
use crate::tools::{Answer, Handles, Reading, Refusal, entry_at, index_of, tools};

/// The value of `MPI_T_PVAR_ALL_HANDLES`.
const ALL_HANDLES: ToolHandle = ToolHandle(8);

/// All zero before MPI starts, and as they were left after it ends.
fn gauges() -> Gauges {
    state().universe.get().map(Universe::gauges).unwrap_or_default()
}

fn stage() -> i32 {
    match state().universe.get() {
        None => 0,
        Some(_) if universe().is_ok() => 1,
        Some(_) => 2,
    }
}

pub fn t_pvar_get_num(count: Out<i32>) -> Answer {
    tell(count, MEASURES.len())
}

pub fn t_pvar_get_index(name: &CStr, class: i32, index: Out<i32>) -> Answer {
    let found = index_of(MEASURES, |entry| {
        entry.name.as_bytes() == name.to_bytes() && entry.value.class() == class
    });
    Ok(index.set(found?)?)
}

#[allow(clippy::too_many_arguments, reason = "MPI's parameters")]
pub fn t_pvar_get_info(
    index: i32,
    name: WantedText,
    name_length: Wanted<i32>,
    verbosity: Wanted<i32>,
    class: Wanted<i32>,
    datatype: Wanted<MPI_Datatype>,
    enumeration: Wanted<ToolHandle>,
    description: WantedText,
    description_length: Wanted<i32>,
    binding: Wanted<i32>,
    is_read_only: Wanted<i32>,
    is_continuous: Wanted<i32>,
    is_atomic: Wanted<i32>,
) -> Answer {
    let entry = entry_at(MEASURES, index)?;
    let is_stage = matches!(entry.value, Measure::Stage);
    let is_counter = matches!(entry.value, Measure::Counter(_));
    verbosity.set(T_VERBOSITY_USER_BASIC);
    class.set(entry.value.class());
    datatype.set(if is_stage { INT } else { UNSIGNED_LONG_LONG });
    enumeration.set(if is_stage { STAGE_ENUM } else { ToolHandle::NULL });
    binding.set(T_BIND_NO_OBJECT);
    is_read_only.set(!is_counter);
    is_continuous.set(!is_counter);
    is_atomic.set(is_counter);
    name.set(entry.name, name_length)?;
    Ok(description.set(entry.description, description_length)?)
}

pub fn t_pvar_session_create(session: Out<ToolHandle>) -> Answer {
    let mut tools = tools()?;
    let new = tools.new_handle();
    tools.sessions.insert(new, Handles::new()).or(Err(Refusal(T_ERR_OUT_OF_SESSIONS)))?;
    Ok(session.set(ToolHandle(new))?)
}

pub fn t_pvar_session_free(session: Out<ToolHandle>) -> Answer {
    tools()?.sessions.remove(session.get().0).or(Err(Refusal(T_ERR_INVALID_SESSION)))?;
    Ok(session.set(ToolHandle::NULL)?)
}

pub fn t_pvar_handle_alloc(
    session: ToolHandle,
    index: i32,
    _object: Unused,
    handle: Out<ToolHandle>,
    count: Out<i32>,
) -> Answer {
    let measure = entry_at(MEASURES, index)?.value;
    let mut tools = tools()?;
    let new = tools.new_handle();
    tools.session(session.0)?.insert(new, Reading { measure, meter: Meter::default() })?;
    count.set(1)?;
    Ok(handle.set(ToolHandle(new))?)
}

pub fn t_pvar_handle_free(session: ToolHandle, handle: Out<ToolHandle>) -> Answer {
    tools()?.session(session.0)?.remove(handle.get().0)?;
    Ok(handle.set(ToolHandle::NULL)?)
}

/// Gives `change` one counter's meter and total. Any other variable is refused with `code`.
fn change_one(
    session: ToolHandle,
    handle: ToolHandle,
    code: i32,
    change: impl FnOnce(&mut Meter, u64) -> Result,
) -> Answer {
    match tools()?.session(session.0)?.get(handle.0)? {
        Reading { measure: Measure::Counter(total), meter } => Ok(change(meter, total(&gauges()))?),
        _ => Err(Refusal(code)),
    }
}

/// The same, for a call that also takes all handles, and then passes over what is no counter.
fn change(
    session: ToolHandle,
    handle: ToolHandle,
    code: i32,
    change: fn(&mut Meter, u64),
) -> Answer {
    if handle != ALL_HANDLES {
        return change_one(session, handle, code, |meter, total| {
            change(meter, total);
            Ok(())
        });
    }
    let gauges = gauges();
    for Reading { measure, meter } in tools()?.session(session.0)?.all() {
        if let Measure::Counter(total) = measure {
            change(meter, total(&gauges));
        }
    }
    Ok(())
}

pub fn t_pvar_start(session: ToolHandle, handle: ToolHandle) -> Answer {
    change(session, handle, T_ERR_PVAR_NO_STARTSTOP, Meter::start)
}

pub fn t_pvar_stop(session: ToolHandle, handle: ToolHandle) -> Answer {
    change(session, handle, T_ERR_PVAR_NO_STARTSTOP, Meter::stop)
}

pub fn t_pvar_reset(session: ToolHandle, handle: ToolHandle) -> Answer {
    change(session, handle, T_ERR_PVAR_NO_WRITE, |meter, total| meter.set(total, 0))
}

pub fn t_pvar_write(session: ToolHandle, handle: ToolHandle, value: Value) -> Answer {
    change_one(session, handle, T_ERR_PVAR_NO_WRITE, |meter, total| {
        meter.set(total, value.number());
        Ok(())
    })
}

pub fn t_pvar_readreset(session: ToolHandle, handle: ToolHandle, value: ValueOut) -> Answer {
    change_one(session, handle, T_ERR_PVAR_NO_WRITE, |meter, total| {
        value.set(&meter.read(total).to_ne_bytes()).map(|()| meter.set(total, 0))
    })
}

pub fn t_pvar_read(session: ToolHandle, handle: ToolHandle, value: ValueOut) -> Answer {
    let mut tools = tools()?;
    let Reading { measure, meter } = tools.session(session.0)?.get(handle.0)?;
    Ok(match measure {
        Measure::Stage => value.set(&stage().to_ne_bytes()),
        Measure::Level(level) => value.set(&level(&gauges()).to_ne_bytes()),
        Measure::Counter(total) => value.set(&meter.read(total(&gauges())).to_ne_bytes()),
    }?)
}
