//! Dates in the user's zone, which the C library knows.

use std::mem::MaybeUninit;

/// The year, month, day, hour, minute and second. Months and days count from 1.
pub type Civil = [i32; 6];

/// `ms` counts from 1970.
pub fn civil(ms: u64) -> Option<Civil> {
    let (seconds, mut parts) = ((ms / 1000).try_into().ok()?, MaybeUninit::uninit());
    // SAFETY: both pointers are good for the call, which gives back the second, filled, or null.
    let parts = unsafe { libc::localtime_r(&seconds, parts.as_mut_ptr()).as_ref() }?;
    let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = *parts;
    Some([tm_year + 1900, tm_mon + 1, tm_mday, tm_hour, tm_min, tm_sec])
}

/// The other way.
pub fn instant([year, month, day, hour, minute, second]: Civil) -> Option<u64> {
    // SAFETY: it holds only numbers, and a pointer that may be null.
    let mut parts: libc::tm = unsafe { std::mem::zeroed() };
    (parts.tm_year, parts.tm_mon, parts.tm_mday) = (year - 1900, month - 1, day);
    (parts.tm_hour, parts.tm_min, parts.tm_sec, parts.tm_isdst) = (hour, minute, second, -1);
    // SAFETY: the pointer is good for the call.
    u64::try_from(unsafe { libc::mktime(&mut parts) }).ok()?.checked_mul(1000)
}

/// Such as `2030-12-31T22:00`, which `--start` reads back.
pub fn shown(ms: u64) -> String {
    let write = |[year, month, day, hour, minute, _]: Civil| {
        format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}")
    };
    civil(ms).map_or("-".to_owned(), write)
}
