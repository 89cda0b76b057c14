//! Attributes in the layout of `pmix_info_t`, which the PMIx standard's ABI fixes.

use std::ffi::{CString, c_char, c_void};

use crate::job::{Attribute, Value};

const KEY_BYTES: usize = 512;

const TYPE_BOOL: u16 = 1;
const TYPE_STRING: u16 = 3;
const TYPE_UINT16: u16 = 13;
const TYPE_UINT32: u16 = 14;
const TYPE_INFO: u16 = 24;
const TYPE_DATA_ARRAY: u16 = 39;
const TYPE_PROC_RANK: u16 = 40;

#[repr(C)]
pub struct Info {
    key: [u8; KEY_BYTES],
    flags: u32,
    value: TypedValue,
}

#[repr(C)]
struct TypedValue {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    short: u16,
    number: u32,
    text: *const c_char,
    list: *const DataArray,
    /// These two give it the size and alignment of the members that are left out.
    widest: [usize; 3],
    most_aligned: u64,
}

#[repr(C)]
struct DataArray {
    kind: u16,
    size: usize,
    array: *const c_void,
}

/// Lays `attributes` out for good: libpmix may keep pointers, and the helper serves one job.
pub fn lay_out(attributes: Vec<Attribute>) -> &'static mut [Info] {
    let info = |(key, value): Attribute| Info { key: padded(key), flags: 0, value: typed(value) };
    attributes.into_iter().map(info).collect::<Vec<_>>().leak()
}

fn typed(value: Value) -> TypedValue {
    let (kind, data) = match value {
        Value::Flag(flag) => (TYPE_BOOL, Data { flag }),
        Value::Short(short) => (TYPE_UINT16, Data { short }),
        Value::Number(number) => (TYPE_UINT32, Data { number }),
        Value::Rank(number) => (TYPE_PROC_RANK, Data { number }),
        Value::Text(text) => {
            (TYPE_STRING, Data { text: CString::new(text).unwrap_or_default().into_raw() })
        }
        Value::List(attributes) => {
            let infos = lay_out(attributes);
            let (size, array) = (infos.len(), infos.as_mut_ptr().cast());
            let list = Box::leak(Box::new(DataArray { kind: TYPE_INFO, size, array }));
            (TYPE_DATA_ARRAY, Data { list })
        }
    };
    TypedValue { kind, data }
}

/// `text` as a C string in an array, cut if need be.
pub fn padded<const BYTES: usize>(text: &str) -> [u8; BYTES] {
    let mut array = [0; BYTES];
    array[..BYTES - 1].iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
    array
}
