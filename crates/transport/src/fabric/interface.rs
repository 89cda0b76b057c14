//! The little of libfabric's C interface that is used, so that building needs no headers.
//!
//! The library allocates all of these structures but the attributes of a queue and of an address
//! vector, and only ever appends to them, so each declaration stops at the last field that is used.

use std::ffi::{c_char, c_int, c_void};

/// The version of the interface that is asked for: 1.6, which every later release serves.
pub const VERSION: u32 = 1 << 16 | 6;

/// Declares constants, and for the test against the headers lists them under their C names.
macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*
        #[cfg(test)]
        #[allow(dead_code, reason = "the suite that has the headers includes this file")]
        pub const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

/// Declares structures, and for that test lists where their fields are.
macro_rules! structures {
    ($($name:ident = $c_name:ident { $($field:ident: $type:ty,)* })*) => {
        $(#[repr(C)]
        pub struct $name {
            $(pub $field: $type,)*
        })*
        #[cfg(test)]
        #[allow(dead_code, reason = "the suite that has the headers includes this file")]
        pub const FIELDS: &[(&str, &str, usize, usize)] = &[$($((
            stringify!($c_name),
            stringify!($field),
            std::mem::offset_of!($name, $field),
            size_of::<$type>(),
        ),)*)*];
    };
}

constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_LOCAL_COMM: u64 = 1 << 51;
    FI_REMOTE_COMM: u64 = 1 << 52;
    FI_CONTEXT: u64 = 1 << 59;
    FI_CONTEXT2: u64 = 1 << 52;
    FI_ADDR_UNSPEC: u64 = u64::MAX;
    FI_SOCKADDR: u32 = 1;
    FI_SOCKADDR_IN6: u32 = 3;
    FI_EP_RDM: c_int = 3;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_RM_ENABLED: c_int = 2;
    FI_MR_LOCAL: c_int = 1 << 2;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;
    FI_GETWAIT: c_int = 5;
    FI_ENABLE: c_int = 6;
    FI_CQ_FORMAT_MSG: c_int = 2;
    FI_WAIT_NONE: c_int = 0;
    FI_WAIT_FD: c_int = 3;
    FI_EAGAIN: isize = 11;
    FI_EAVAIL: isize = 259;
}

/// An operation that is not used.
type Unused = *const c_void;
/// The caller's own pointer, which the library hands back.
type Context = *mut c_void;
/// Makes an object from a parent and attributes.
type Open<Parent, Attributes, Made> =
    unsafe extern "C" fn(*mut Parent, *mut Attributes, *mut *mut Made, Context) -> c_int;
/// Starts a send or a receive: the buffer, its length, its registration and the other end.
type Transfer =
    unsafe extern "C" fn(*mut Endpoint, *mut u8, usize, *mut c_void, u64, Context) -> isize;

structures! {
    Info = fi_info {
        next: *mut Info,
        caps: u64,
        mode: u64,
        addr_format: u32,
        src_addrlen: usize,
        dest_addrlen: usize,
        src_addr: *mut u8,
        dest_addr: *mut u8,
        handle: *mut Object,
        tx_attr: Unused,
        rx_attr: Unused,
        ep_attr: *mut EndpointAttributes,
        domain_attr: *mut DomainAttributes,
        fabric_attr: *mut FabricAttributes,
    }
    EndpointAttributes = fi_ep_attr {
        r#type: c_int,
        protocol: u32,
        protocol_version: u32,
        max_msg_size: usize,
    }
    DomainAttributes = fi_domain_attr {
        domain: *mut Domain,
        name: *const c_char,
        threading: c_int,
        control_progress: c_int,
        data_progress: c_int,
        resource_mgmt: c_int,
        av_type: c_int,
        mr_mode: c_int,
    }
    FabricAttributes = fi_fabric_attr {
        fabric: *mut Fabric,
        name: *const c_char,
        prov_name: *const c_char,
    }
    Object = fid {
        fclass: usize,
        context: Context,
        ops: *const ObjectOperations,
    }
    ObjectOperations = fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut Object) -> c_int,
        bind: unsafe extern "C" fn(*mut Object, *mut Object, u64) -> c_int,
        control: unsafe extern "C" fn(*mut Object, c_int, *mut c_void) -> c_int,
    }
    Fabric = fid_fabric {
        fid: Object,
        ops: *const FabricOperations,
    }
    FabricOperations = fi_ops_fabric {
        size: usize,
        domain: Open<Fabric, Info, Domain>,
        passive_ep: Unused,
        eq_open: Unused,
        wait_open: Unused,
        trywait: Option<unsafe extern "C" fn(*mut Fabric, *mut *mut Object, c_int) -> c_int>,
    }
    Domain = fid_domain {
        fid: Object,
        ops: *const DomainOperations,
        mr: *const MemoryOperations,
    }
    DomainOperations = fi_ops_domain {
        size: usize,
        av_open: Open<Domain, VectorAttributes, Vector>,
        cq_open: Open<Domain, QueueAttributes, Queue>,
        endpoint: Open<Domain, Info, Endpoint>,
    }
    MemoryOperations = fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(*mut Object, *const u8, usize, u64, u64, u64, u64, *mut *mut Registration, Context) -> c_int,
    }
    Registration = fid_mr {
        fid: Object,
        mem_desc: *mut c_void,
    }
    VectorAttributes = fi_av_attr {
        r#type: c_int,
        rx_ctx_bits: c_int,
        count: usize,
        ep_per_node: usize,
        name: *const c_char,
        map_addr: *mut c_void,
        flags: u64,
    }
    Vector = fid_av {
        fid: Object,
        ops: *const VectorOperations,
    }
    VectorOperations = fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut Vector, *const u8, usize, *mut u64, u64, Context) -> c_int,
    }
    QueueAttributes = fi_cq_attr {
        size: usize,
        flags: u64,
        format: c_int,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_cond: c_int,
        wait_set: *mut c_void,
    }
    Queue = fid_cq {
        fid: Object,
        ops: *const QueueOperations,
    }
    QueueOperations = fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut Queue, *mut Completion, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut Queue, *mut Failure, u64) -> isize,
    }
    Completion = fi_cq_msg_entry {
        op_context: Context,
        flags: u64,
        len: usize,
    }
    Failure = fi_cq_err_entry {
        op_context: Context,
        flags: u64,
        len: usize,
        buf: *mut c_void,
        data: u64,
        tag: u64,
        olen: usize,
        err: c_int,
        prov_errno: c_int,
        err_data: *mut c_void,
        err_data_size: usize,
    }
    Endpoint = fid_ep {
        fid: Object,
        ops: Unused,
        cm: *const NameOperations,
        msg: *const MessageOperations,
    }
    NameOperations = fi_ops_cm {
        size: usize,
        setname: Unused,
        getname: unsafe extern "C" fn(*mut Object, *mut u8, *mut usize) -> c_int,
    }
    MessageOperations = fi_ops_msg {
        size: usize,
        recv: Transfer,
        recvv: Unused,
        recvmsg: Unused,
        send: Transfer,
    }
}
