//! Loads libfabric, and asks it for the ways in which this host can send reliable datagrams.

use super::interface::*;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::net::IpAddr;
use std::ptr::{null, null_mut};

const FILE_NAME: &CStr = c"libfabric.so.1";

/// Why libfabric cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not installed.
    #[error(
        "the ofi transport needs libfabric ({0}); install the package libfabric1 (Debian, Ubuntu) or libfabric (RHEL, Fedora, conda), or use --transport tcp"
    )]
    Absent(String),
    /// None of its providers will do.
    #[error(
        "libfabric has no provider of reliable datagrams at {0}; see what `fi_info -t FI_EP_RDM` lists, check FI_PROVIDER and --network, or use --transport tcp"
    )]
    NoProvider(String),
    /// One of its calls failed.
    #[error("libfabric cannot {action}: {reason}; FI_LOG_LEVEL=warn shows more")]
    Failed { action: &'static str, code: c_int, reason: String },
}

/// The library's entry points. It is never unloaded.
#[derive(Clone, Copy)]
pub struct Library {
    getinfo: unsafe extern "C" fn(
        u32,
        *const c_char,
        *const c_char,
        u64,
        *const Info,
        *mut *mut Info,
    ) -> c_int,
    dupinfo: unsafe extern "C" fn(*const Info) -> *mut Info,
    freeinfo: unsafe extern "C" fn(*mut Info),
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub fabric: unsafe extern "C" fn(*mut FabricAttributes, *mut *mut Fabric, *mut c_void) -> c_int,
}

impl Library {
    pub fn load() -> Result<Self, Error> {
        // SAFETY: the name is a C string.
        let handle =
            keeping_signals(|| unsafe { libc::dlopen(FILE_NAME.as_ptr(), libc::RTLD_NOW) });
        if handle.is_null() {
            return Err(absent());
        }
        // SAFETY: each field has the type with which <rdma/fabric.h> declares that function.
        unsafe {
            Ok(Self {
                getinfo: function(handle, c"fi_getinfo")?,
                dupinfo: function(handle, c"fi_dupinfo")?,
                freeinfo: function(handle, c"fi_freeinfo")?,
                strerror: function(handle, c"fi_strerror")?,
                fabric: function(handle, c"fi_fabric")?,
            })
        }
    }

    /// What the providers offer, best first.
    pub fn offers(self) -> Result<Vec<Offer>, Error> {
        let hints = self.copy(null());
        // SAFETY: a new `fi_info` comes with all of its attributes, zeroed.
        unsafe {
            let hints = &mut *hints.info;
            hints.caps = FI_MSG | FI_LOCAL_COMM | FI_REMOTE_COMM;
            // The modes are the demands that `port` meets, whether or not a provider makes them.
            hints.mode = FI_CONTEXT | FI_CONTEXT2;
            (*hints.ep_attr).r#type = FI_EP_RDM;
            let domain = &mut *hints.domain_attr;
            domain.mr_mode =
                FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            domain.threading = FI_THREAD_DOMAIN;
            // A datagram that finds no receive waiting must be kept or sent again.
            domain.resource_mgmt = FI_RM_ENABLED;
        }
        let mut first = null_mut();
        // SAFETY: the hints are valid, and `first` takes the result.
        let code = keeping_signals(|| unsafe {
            (self.getinfo)(VERSION, null(), null(), 0, hints.info, &mut first)
        });
        if code == -libc::ENODATA {
            return Ok(Vec::new());
        }
        self.check("list its providers", code as isize)?;
        let list = Offer { library: self, info: first };
        // SAFETY: the list is the library's, and lives until `list` is dropped.
        let entries = std::iter::successors(unsafe { list.info.as_ref() }, |info| unsafe {
            info.next.as_ref()
        });
        Ok(entries.map(|info| self.copy(info)).collect())
    }

    fn copy(self, info: *const Info) -> Offer {
        // SAFETY: callers pass a valid `fi_info`, or null for an empty one.
        let info = unsafe { (self.dupinfo)(info) };
        assert!(!info.is_null(), "out of memory");
        Offer { library: self, info }
    }

    /// Makes an error of a negative result.
    pub fn check(self, action: &'static str, result: isize) -> Result<(), Error> {
        if result >= 0 {
            return Ok(());
        }
        let code = -result as c_int;
        Err(Error::Failed { action, code, reason: self.explain(code) })
    }

    pub fn explain(self, code: c_int) -> String {
        // SAFETY: it returns a lasting C string for any number.
        unsafe { text((self.strerror)(code)) }
    }
}

/// One provider's endpoint on one adapter or address.
pub struct Offer {
    pub library: Library,
    pub info: *mut Info,
}

impl Offer {
    pub fn provider(&self) -> String {
        // SAFETY: an offer's attributes and their names are valid as long as it is.
        unsafe { text((*(*self.info).fabric_attr).prov_name) }
    }

    /// Its address, if the provider goes by IP addresses, as tcp and verbs do.
    pub fn ip(&self) -> Option<IpAddr> {
        // SAFETY: the offer is borrowed, so nothing writes to its address.
        let address = unsafe { &*self.socket_address()? };
        match c_int::from(u16::from_ne_bytes(*address.first_chunk()?)) {
            libc::AF_INET => Some((*address.get(4..)?.first_chunk::<4>()?).into()),
            libc::AF_INET6 => Some((*address.get(8..)?.first_chunk::<16>()?).into()),
            _ => None,
        }
    }

    /// Asks for a port, if the offer has an [`Self::ip`].
    pub fn set_port(&mut self, port: u16) {
        if let (Some(_), Some(address)) = (self.ip(), self.socket_address()) {
            // SAFETY: the offer is borrowed mutably.
            let address = unsafe { &mut *address };
            address[2..4].copy_from_slice(&port.to_be_bytes());
        }
    }

    fn socket_address(&self) -> Option<*mut [u8]> {
        // SAFETY: it is valid as long as the offer is.
        let info = unsafe { &*self.info };
        ((FI_SOCKADDR..=FI_SOCKADDR_IN6).contains(&info.addr_format) && !info.src_addr.is_null())
            .then(|| std::ptr::slice_from_raw_parts_mut(info.src_addr, info.src_addrlen))
    }
}

impl Clone for Offer {
    fn clone(&self) -> Self {
        self.library.copy(self.info)
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        // SAFETY: the library allocated it, and this is its one owner.
        unsafe { (self.library.freeinfo)(self.info) }
    }
}

/// Undoes what `load` does to signals. Some builds bring in PSM's library, which takes over SIGSEGV,
/// SIGINT and others as it loads, and then exits with 1 and leaves a file behind.
fn keeping_signals<T>(load: impl FnOnce() -> T) -> T {
    let save = |signal| {
        let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: it only reads the action, into room for one.
        (unsafe { libc::sigaction(signal, null(), action.as_mut_ptr()) } == 0)
            .then_some((signal, action))
    };
    let saved: Vec<_> = (1..32).filter_map(save).collect();
    let loaded = load();
    for (signal, action) in saved {
        // SAFETY: it is the action that the program had.
        unsafe { libc::sigaction(signal, action.as_ptr(), null_mut()) };
    }
    loaded
}

/// # Safety
/// `handle` is from `dlopen`, and `F` is the type of a pointer to that function.
unsafe fn function<F>(handle: *mut c_void, name: &CStr) -> Result<F, Error> {
    // SAFETY: the caller's promises.
    unsafe {
        let address = libc::dlsym(handle, name.as_ptr());
        if address.is_null() { Err(absent()) } else { Ok(std::mem::transmute_copy(&address)) }
    }
}

fn absent() -> Error {
    // SAFETY: `dlerror` returns a C string or null.
    Error::Absent(unsafe { text(libc::dlerror()) })
}

/// # Safety
/// It is a C string, or null.
unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        String::new()
    } else {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
    }
}
