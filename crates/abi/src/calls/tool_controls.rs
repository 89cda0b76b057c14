//! The tool interface's control variables.

use muster_mpi::Settings;

use super::prelude::*;
use super::tool_catalogue::tell;
use crate::boundary::untyped::{ToolHandle, Value, ValueOut, Wanted, WantedText};
use crate::tools::catalogue::{CONTROLS, Control, SETTING_BYTES};
use crate::tools::{Answer, Refusal, entry_at, index_of, tools};

pub fn t_cvar_get_num(count: Out<i32>) -> Answer {
    tell(count, CONTROLS.len())
}

pub fn t_cvar_get_index(name: &CStr, index: Out<i32>) -> Answer {
    Ok(index.set(index_of(CONTROLS, |entry| entry.name.as_bytes() == name.to_bytes())?)?)
}

#[allow(clippy::too_many_arguments, reason = "MPI's parameters")]
pub fn t_cvar_get_info(
    index: i32,
    name: WantedText,
    name_length: Wanted<i32>,
    verbosity: Wanted<i32>,
    datatype: Wanted<MPI_Datatype>,
    enumeration: Wanted<ToolHandle>,
    description: WantedText,
    description_length: Wanted<i32>,
    binding: Wanted<i32>,
    scope: Wanted<i32>,
) -> Answer {
    let entry = entry_at(CONTROLS, index)?;
    let is_setting = matches!(entry.value, Control::Setting);
    verbosity.set(if is_setting { T_VERBOSITY_USER_BASIC } else { T_VERBOSITY_TUNER_BASIC });
    scope.set(if is_setting { T_SCOPE_ALL } else { T_SCOPE_CONSTANT });
    datatype.set(entry.value.datatype());
    enumeration.set(ToolHandle::NULL);
    binding.set(T_BIND_NO_OBJECT);
    name.set(entry.name, name_length)?;
    Ok(description.set(entry.description, description_length)?)
}

pub fn t_cvar_handle_alloc(
    index: i32,
    _object: Unused,
    handle: Out<ToolHandle>,
    count: Out<i32>,
) -> Answer {
    let entry = entry_at(CONTROLS, index)?;
    let mut tools = tools()?;
    let new = tools.new_handle();
    tools.controls.insert(new, entry)?;
    count.set(if matches!(entry.value, Control::Setting) { SETTING_BYTES as i32 } else { 1 })?;
    Ok(handle.set(ToolHandle(new))?)
}

pub fn t_cvar_handle_free(handle: Out<ToolHandle>) -> Answer {
    tools()?.controls.remove(handle.get().0)?;
    Ok(handle.set(ToolHandle::NULL)?)
}

pub fn t_cvar_read(handle: ToolHandle, value: ValueOut) -> Answer {
    let entry = *tools()?.controls.get(handle.0)?;
    let bytes = match entry.value {
        Control::Limit(limit) => (limit as u64).to_ne_bytes().to_vec(),
        Control::Setting => {
            let text = Settings::text_of(entry.name);
            text.bytes().take(SETTING_BYTES - 1).chain([0]).collect()
        }
    };
    Ok(value.set(&bytes)?)
}

pub fn t_cvar_write(handle: ToolHandle, value: Value) -> Answer {
    let entry = *tools()?.controls.get(handle.0)?;
    // The settings are read once, when the rank joins its job.
    if matches!(entry.value, Control::Limit(_)) || state().universe.get().is_some() {
        return Err(Refusal(T_ERR_CVAR_SET_NEVER));
    }
    let text = value.text().to_str().ok().filter(|text| text.len() < SETTING_BYTES);
    text.and_then(|text| Settings::choose(entry.name, text).ok()).ok_or(Refusal(T_ERR_INVALID))
}
