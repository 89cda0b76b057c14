//! PVM's errors. Programs and scripts know their numbers and their texts.

use std::ffi::CStr;

use serde::{Deserialize, Serialize};

macro_rules! codes {
    ($($name:ident = $number:literal $text:literal,)*) => {
        /// What a call returns when it fails.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum Code {
            $($name = $number,)*
        }

        impl Code {
            /// What `pvm_perror` prints for this number.
            pub const fn text_of(number: i32) -> &'static CStr {
                match number {
                    0 => c"Error 0",
                    $($number => $text,)*
                    _ => c"Unknown Error",
                }
            }
        }
    };
}

codes! {
    BadParam = -2 c"Bad parameter",
    Mismatch = -3 c"Parameter mismatch",
    Overflow = -4 c"Value too large",
    NoData = -5 c"End of buffer",
    NoHost = -6 c"No such host",
    NoFile = -7 c"No such file",
    Denied = -8 c"Permission denied",
    NoMem = -10 c"Malloc failed",
    BadMsg = -12 c"Can't decode message",
    SysErr = -14 c"Can't contact local daemon",
    NoBuf = -15 c"No current buffer",
    NoSuchBuf = -16 c"No such buffer",
    NullGroup = -17 c"Null group name",
    DupGroup = -18 c"Already in group",
    NoGroup = -19 c"No such group",
    NotInGroup = -20 c"Not in group",
    NoInst = -21 c"No such instance",
    HostFail = -22 c"Host failed",
    NoParent = -23 c"No parent task",
    NotImpl = -24 c"Not implemented",
    DSysErr = -25 c"Pvmd system error",
    BadVersion = -26 c"Version mismatch",
    OutOfRes = -27 c"Out of resources",
    DupHost = -28 c"Duplicate host",
    CantStart = -29 c"Can't start pvmd",
    Already = -30 c"Already in progress",
    NoTask = -31 c"No such task",
    NotFound = -32 c"Not Found",
    Exists = -33 c"Already Exists",
    HostrNMstr = -34 c"Hoster must run on master host",
    ParentNotSet = -35 c"Spawning parent set PvmNoParent",
    IpLoopback = -36 c"Master Host IP Address is Loopback",
}
