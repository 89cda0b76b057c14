//! Info objects.

use super::prelude::*;

pub fn info_create(info: Out<MPI_Info>) -> Result {
    info.set(state().infos.insert(Info::default())?)
}

pub fn info_create_env(argc: usize, argv: Strings, info: Out<MPI_Info>) -> Result {
    let arguments: Vec<_> = argv.first(argc).into_iter().map(CStr::to_bytes).collect();
    let made = match state().infos.find(INFO_ENV) {
        Some(environment) if arguments.is_empty() => {
            // It says the same before `MPI_Init` as after, so it lacks what that call was asked for.
            let mut pairs = environment.pairs();
            pairs.retain(|(key, _)| key != "thread_level");
            Info::from_pairs(pairs)
        }
        None if arguments.is_empty() => {
            Info::of_this_process(muster_mpi::Universe::expected_size())
        }
        _ => Info::of_environment(&arguments, None),
    };
    info.set(state().infos.insert(made)?)
}

pub fn info_dup(info: &Info, new: Out<MPI_Info>) -> Result {
    new.set(state().infos.insert(info.clone())?)
}

pub fn info_free(info: Out<MPI_Info>) -> Result {
    state().infos.get(info.get(), "info")?;
    ensure!(info.get() != INFO_ENV, ERR_INFO, "MPI_INFO_ENV cannot be freed");
    state().infos.remove(info.get());
    info.set(INFO_NULL)
}

pub fn info_set(info: &Info, key: &CStr, value: &CStr) -> Result {
    info.set(key.to_bytes(), value.to_bytes())
}

pub fn info_delete(info: &Info, key: &CStr) -> Result {
    info.delete(key.to_bytes())
}

/// Says in `flag` whether the key is there, and if so gives its value to `report`.
fn look_up(
    info: &Info,
    key: &CStr,
    flag: Out<i32>,
    report: impl FnOnce(&[u8]) -> Result,
) -> Result {
    let value = info.get(key.to_bytes())?;
    flag.set(value.is_some())?;
    value.map_or(Ok(()), |value| report(&value))
}

pub fn info_get(info: &Info, key: &CStr, length: usize, text: TextOut, flag: Out<i32>) -> Result {
    look_up(info, key, flag, |value| text.set(value, length + 1).map(drop))
}

pub fn info_get_string(
    info: &Info,
    key: &CStr,
    buflen: Out<i32>,
    text: TextOut,
    flag: Out<i32>,
) -> Result {
    look_up(info, key, flag, |value| {
        text.set(value, natural(buflen.get().into(), ERR_ARG, "buflen")?)?;
        buflen.set(value.len() as i32 + 1)
    })
}

pub fn info_get_valuelen(info: &Info, key: &CStr, length: NumberOut, flag: Out<i32>) -> Result {
    look_up(info, key, flag, |value| length.set(value.len()))
}

pub fn info_get_nkeys(info: &Info, count: NumberOut) -> Result {
    count.set(info.key_count())
}

pub fn info_get_nthkey(info: &Info, n: usize, text: TextOut) -> Result {
    let count = info.key_count();
    let key = info.key(n).ok_or_else(|| fault!(ERR_ARG, "n is {n}, but there are {count} keys"))?;
    text.set(&key, MAX_INFO_KEY as usize + 1).map(drop)
}
