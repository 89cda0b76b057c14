//! Opening the tool interface, and its enumerations, categories and events.
//!
//! The library raises no events and has no sources of them, so no index or handle of one is valid.

use super::prelude::*;
use crate::boundary::untyped::{ToolHandle, Wanted, WantedText};
use crate::tools::catalogue::{CATEGORIES, CONTROLS, MEASURES, STAGE_NAME, STAGES, members};
use crate::tools::{self, Answer, Refusal, entry_at, index_of, tools};

/// The handle of the one enumeration.
pub(super) const STAGE_ENUM: ToolHandle = ToolHandle(0x100);

pub fn t_init_thread(required: i32, provided: Out<i32>) -> Answer {
    if !(THREAD_SINGLE..=THREAD_MULTIPLE).contains(&required) {
        return Err(Refusal(T_ERR_INVALID));
    }
    tools::open(required == THREAD_MULTIPLE);
    Ok(provided.set(required)?)
}

pub fn t_finalize() -> Answer {
    tools()?.close();
    Ok(())
}

/// Answers with a number, if the interface is open.
pub(super) fn tell(place: Out<i32>, number: usize) -> Answer {
    drop(tools()?);
    Ok(place.set(number as i32)?)
}

fn refuse(code: i32) -> Answer {
    tools().and(Err(Refusal(code)))
}

fn check_enum(handle: ToolHandle) -> Answer {
    if handle == STAGE_ENUM { tools().map(drop) } else { refuse(T_ERR_INVALID_HANDLE) }
}

pub fn t_enum_get_info(
    handle: ToolHandle,
    count: Wanted<i32>,
    name: WantedText,
    name_length: Wanted<i32>,
) -> Answer {
    check_enum(handle)?;
    count.set(STAGES.len() as i32);
    Ok(name.set(STAGE_NAME, name_length)?)
}

pub fn t_enum_get_item(
    handle: ToolHandle,
    index: i32,
    value: Wanted<i32>,
    name: WantedText,
    name_length: Wanted<i32>,
) -> Answer {
    check_enum(handle)?;
    name.set(entry_at(&STAGES, index)?, name_length)?;
    value.set(index);
    Ok(())
}

pub fn t_category_get_num(count: Out<i32>) -> Answer {
    tell(count, CATEGORIES.len())
}

pub fn t_category_get_index(name: &CStr, index: Out<i32>) -> Answer {
    Ok(index.set(index_of(CATEGORIES, |entry| entry.name.as_bytes() == name.to_bytes())?)?)
}

#[allow(clippy::too_many_arguments, reason = "MPI's parameters")]
pub fn t_category_get_info(
    index: i32,
    name: WantedText,
    name_length: Wanted<i32>,
    description: WantedText,
    description_length: Wanted<i32>,
    controls: Wanted<i32>,
    measures: Wanted<i32>,
    categories: Wanted<i32>,
) -> Answer {
    let entry = entry_at(CATEGORIES, index)?;
    controls.set(members(CONTROLS, entry.value).len() as i32);
    measures.set(members(MEASURES, entry.value).len() as i32);
    categories.set(members(CATEGORIES, entry.value).len() as i32);
    name.set(entry.name, name_length)?;
    Ok(description.set(entry.description, description_length)?)
}

fn list(found: Vec<i32>, room: usize, indices: ArrayOut<i32>) -> Answer {
    Ok(indices.fill(found.into_iter().take(room))?)
}

pub fn t_category_get_cvars(index: i32, room: usize, indices: ArrayOut<i32>) -> Answer {
    list(members(CONTROLS, entry_at(CATEGORIES, index)?.value), room, indices)
}

pub fn t_category_get_pvars(index: i32, room: usize, indices: ArrayOut<i32>) -> Answer {
    list(members(MEASURES, entry_at(CATEGORIES, index)?.value), room, indices)
}

pub fn t_category_get_categories(index: i32, room: usize, indices: ArrayOut<i32>) -> Answer {
    list(members(CATEGORIES, entry_at(CATEGORIES, index)?.value), room, indices)
}

pub fn t_category_get_events(index: i32, _room: usize, _indices: Unused) -> Answer {
    entry_at(CATEGORIES, index).map(drop)
}

pub fn t_category_get_num_events(index: i32, count: Out<i32>) -> Answer {
    entry_at(CATEGORIES, index)?;
    tell(count, 0)
}

/// The categories never change.
pub fn t_category_changed(update_number: Out<i32>) -> Answer {
    tell(update_number, 0)
}

pub fn t_event_get_num(count: Out<i32>) -> Answer {
    tell(count, 0)
}

pub fn t_event_get_index(_name: &CStr, _index: Unused) -> Answer {
    refuse(T_ERR_INVALID_NAME)
}

/// The body of every call that takes the index of an event or a source.
pub fn t_event_by_index() -> Answer {
    refuse(T_ERR_INVALID_INDEX)
}

/// The body of every call that takes an event's registration or instance.
pub fn t_event_by_handle() -> Answer {
    refuse(T_ERR_INVALID_HANDLE)
}
