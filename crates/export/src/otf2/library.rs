//! The calls of libotf2 3 that write an archive. It is loaded only when it is needed, so muster runs without it.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use muster_trace_file::Frame;
use serde::{Deserialize, Serialize};

use super::paradigm;
use crate::spill::{Reader, Spill};

/// Names the library's file.
const LIBRARY_VARIABLE: &str = "MUSTER_OTF2_LIBRARY";
/// Debian has a name of its own for it.
const FILES: [&str; 4] =
    ["libotf2.so.10", "libopen-trace-format2.so.10", "libotf2.so", "libopen-trace-format2.so"];

/// In place of a number.
pub const UNDEFINED: u32 = u32::MAX;

#[derive(Serialize, Deserialize)]
pub enum Event {
    Enter(u32),
    Leave(u32),
    Measuring(bool),
    Send(Message),
    Receive(Message),
    BeginCollective,
    EndCollective(Collective),
    /// The number in these is the request's.
    StartSend(Message, u64),
    FinishSend(u64),
    StartReceive(u64),
    FinishReceive(Message, u64),
    StartCollective(u64),
    FinishCollective(Collective, u64),
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub peer: u32,
    pub communicator: u32,
    pub tag: u32,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Collective {
    pub operation: u8,
    pub communicator: u32,
    pub root: u32,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

pub enum Definition {
    Clock {
        length_ns: u64,
        started_unix_ns: Option<u64>,
    },
    Node {
        name: String,
        class: &'static str,
        parent: u32,
    },
    Process {
        name: String,
        node: u32,
    },
    Thread {
        name: String,
        event_count: u64,
        process: u32,
    },
    Region {
        name: String,
        frame: Frame,
        role: u8,
        paradigm: u8,
    },
    /// A thread of each rank. It is group 0, and the other groups' members are places in it.
    Ranks(Vec<u64>),
    Group(Vec<u64>),
    /// Only an intercommunicator's two groups differ.
    Communicator {
        name: String,
        groups: [u32; 2],
    },
}

/// An archive, a writer or a list of attributes.
type Handle = *mut c_void;
type Code = c_int;
type Text = *const c_char;
type Complaint = extern "C" fn(Handle, Text, u64, Text, Code, Text, Handle) -> Code;

macro_rules! functions {
    ($($field:ident = $name:literal ($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Library {
            $($field: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn open(file: &OsStr) -> Result<Library, libloading::Error> {
                // SAFETY: the signatures are those of release 3, and earlier ones lack some of the names.
                unsafe {
                    let loaded = libloading::Library::new(file)?;
                    Ok(Library {
                        $($field: *loaded.get(concat!("OTF2_", $name).as_bytes())?,)*
                        _loaded: loaded,
                    })
                }
            }
        }
    };
}

functions! {
    describe = "Error_GetDescription"(Code) -> Text;
    on_error = "Error_RegisterCallback"(Complaint, Handle) -> Handle;
    open = "Archive_Open"(Text, Text, u8, u64, u64, u8, u8) -> Handle;
    close = "Archive_Close"(Handle) -> Code;
    set_creator = "Archive_SetCreator"(Handle, Text) -> Code;
    set_flushing = "Archive_SetFlushCallbacks"(Handle, &'static Flushing, Handle) -> Code;
    set_serial = "Archive_SetSerialCollectiveCallbacks"(Handle) -> Code;
    open_event_files = "Archive_OpenEvtFiles"(Handle) -> Code;
    close_event_files = "Archive_CloseEvtFiles"(Handle) -> Code;
    open_local_files = "Archive_OpenDefFiles"(Handle) -> Code;
    close_local_files = "Archive_CloseDefFiles"(Handle) -> Code;
    event_writer = "Archive_GetEvtWriter"(Handle, u64) -> Handle;
    close_event_writer = "Archive_CloseEvtWriter"(Handle, Handle) -> Code;
    local_writer = "Archive_GetDefWriter"(Handle, u64) -> Handle;
    close_local_writer = "Archive_CloseDefWriter"(Handle, Handle) -> Code;
    global_writer = "Archive_GetGlobalDefWriter"(Handle) -> Handle;

    enter = "EvtWriter_Enter"(Handle, Handle, u64, u32) -> Code;
    leave = "EvtWriter_Leave"(Handle, Handle, u64, u32) -> Code;
    measuring = "EvtWriter_MeasurementOnOff"(Handle, Handle, u64, u8) -> Code;
    send = "EvtWriter_MpiSend"(Handle, Handle, u64, u32, u32, u32, u64) -> Code;
    receive = "EvtWriter_MpiRecv"(Handle, Handle, u64, u32, u32, u32, u64) -> Code;
    start_send = "EvtWriter_MpiIsend"(Handle, Handle, u64, u32, u32, u32, u64, u64) -> Code;
    finish_send = "EvtWriter_MpiIsendComplete"(Handle, Handle, u64, u64) -> Code;
    start_receive = "EvtWriter_MpiIrecvRequest"(Handle, Handle, u64, u64) -> Code;
    finish_receive = "EvtWriter_MpiIrecv"(Handle, Handle, u64, u32, u32, u32, u64, u64) -> Code;
    begin_collective = "EvtWriter_MpiCollectiveBegin"(Handle, Handle, u64) -> Code;
    end_collective = "EvtWriter_MpiCollectiveEnd"(Handle, Handle, u64, u8, u32, u32, u64, u64) -> Code;
    start_collective = "EvtWriter_NonBlockingCollectiveRequest"(Handle, Handle, u64, u64) -> Code;
    finish_collective = "EvtWriter_NonBlockingCollectiveComplete"
        (Handle, Handle, u64, u8, u32, u32, u64, u64, u64) -> Code;

    clock = "GlobalDefWriter_WriteClockProperties"(Handle, u64, u64, u64, u64) -> Code;
    string = "GlobalDefWriter_WriteString"(Handle, u32, Text) -> Code;
    node = "GlobalDefWriter_WriteSystemTreeNode"(Handle, u32, u32, u32, u32) -> Code;
    process = "GlobalDefWriter_WriteLocationGroup"(Handle, u32, u32, u8, u32, u32) -> Code;
    thread = "GlobalDefWriter_WriteLocation"(Handle, u64, u32, u8, u64, u32) -> Code;
    region = "GlobalDefWriter_WriteRegion"(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> Code;
    group = "GlobalDefWriter_WriteGroup"(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> Code;
    communicator = "GlobalDefWriter_WriteComm"(Handle, u32, u32, u32, u32, u32) -> Code;
    intercommunicator = "GlobalDefWriter_WriteInterComm"(Handle, u32, u32, u32, u32, u32, u32) -> Code;
}

#[repr(C)]
struct Flushing {
    before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    /// With one, each flush would be an event.
    after: Option<extern "C" fn()>,
}

static FLUSHING: Flushing = Flushing { before: always_flush, after: None };

extern "C" fn always_flush(_: Handle, _: u8, _: u64, _: Handle, _: bool) -> u8 {
    1
}

/// What the library is told to report its errors with.
struct Reporter<'a> {
    library: &'a Library,
    outcome: Sender<Result<()>>,
}

/// After a failed write, as on a full disk, libotf2 3.0 frees its buffer twice. So it is never returned to.
extern "C" fn complain(
    reporter: Handle,
    _: Text,
    _: u64,
    _: Text,
    code: Code,
    _: Text,
    _: Handle,
) -> Code {
    // Warnings are negative.
    if code <= 0 {
        return code;
    }
    // SAFETY: it was registered with a reporter that outlives every later call of the library's.
    let Reporter { library, outcome } = unsafe { &*reporter.cast::<Reporter>() };
    let _ = outcome.send(library.check(code));
    loop {
        thread::park();
    }
}

impl Library {
    pub fn load() -> Result<Library> {
        const ADVICE: &str = "OTF2 is written by libotf2, release 3";
        if let Some(file) = std::env::var_os(LIBRARY_VARIABLE).filter(|it| !it.is_empty()) {
            return Library::open(&file).map_err(|error| {
                anyhow!("{ADVICE} (Debian's package libopen-trace-format2-10), and {LIBRARY_VARIABLE} does not name it: {error}")
            });
        }
        FILES.iter().find_map(|file| Library::open(file.as_ref()).ok()).with_context(|| {
            format!(
                "{ADVICE}, which is not installed\n  \
                 on Debian or Ubuntu:  apt install libopen-trace-format2-10\n  \
                 elsewhere:            install the package otf2, or set {LIBRARY_VARIABLE} to the library's path"
            )
        })
    }

    /// Each stream of `events` is a thread's. On an error this leaves a thread of its own behind, asleep.
    pub fn write(
        self,
        folder: &Path,
        name: &OsStr,
        events: Spill,
        definitions: Vec<Definition>,
    ) -> Result<()> {
        let (folder, name, (outcome, ended)) =
            (folder.to_owned(), name.to_owned(), mpsc::channel());
        thread::Builder::new().spawn(move || {
            let reporter = Reporter { library: &self, outcome };
            // SAFETY: the library is called only here, while the reporter lives.
            unsafe { (self.on_error)(complain, (&raw const reporter).cast_mut().cast()) };
            let written = Archive::create(&self, &folder, &name).and_then(|mut archive| {
                for thread in 0..events.stream_count() {
                    archive.write_location(thread as u64, events.read(thread))?;
                }
                archive.finish(&definitions)
            });
            let _ = reporter.outcome.send(written);
        })?;
        ended.recv()?
    }

    fn check(&self, code: Code) -> Result<()> {
        // SAFETY: it has a constant text for any code.
        let text = || unsafe { CStr::from_ptr((self.describe)(code)) }.to_string_lossy();
        ensure!(code == 0, "libotf2 has failed: {}", text());
        Ok(())
    }

    fn made(&self, handle: Handle) -> Result<Handle> {
        ensure!(!handle.is_null(), "libotf2 has failed to open a file");
        Ok(handle)
    }
}

struct Archive<'a> {
    library: &'a Library,
    handle: Handle,
}

impl<'a> Archive<'a> {
    fn create(library: &'a Library, folder: &Path, name: &OsStr) -> Result<Archive<'a>> {
        const WRITE: u8 = 0;
        const POSIX_FILES: u8 = 1;
        const UNCOMPRESSED: u8 = 1;
        let (folder, name) =
            (CString::new(folder.as_os_str().as_bytes())?, CString::new(name.as_bytes())?);
        // SAFETY: the texts outlive the calls, the callbacks are static, and the handle is checked.
        unsafe {
            let (folder, name, chunks) = (folder.as_ptr(), name.as_ptr(), (1 << 18, 1 << 22));
            let handle =
                (library.open)(folder, name, WRITE, chunks.0, chunks.1, POSIX_FILES, UNCOMPRESSED);
            library.made(handle)?;
            library.check((library.set_flushing)(handle, &FLUSHING, null_mut()))?;
            library.check((library.set_serial)(handle))?;
            library.check((library.set_creator)(handle, c"muster".as_ptr()))?;
            library.check((library.open_event_files)(handle))?;
            library.check((library.open_local_files)(handle))?;
            Ok(Archive { library, handle })
        }
    }

    fn write_location(&mut self, id: u64, mut events: Reader) -> Result<()> {
        let library = self.library;
        // SAFETY: the archive is open, and each writer is checked and is not used once it is closed.
        unsafe {
            let writer = library.made((library.event_writer)(self.handle, id))?;
            while let Some((time_ns, event)) = events.next::<(u64, Event)>()? {
                library.check(event.write(library, writer, time_ns))?;
            }
            library.check((library.close_event_writer)(self.handle, writer))?;
            // Readers look for each thread's own definitions, though there are none.
            let writer = library.made((library.local_writer)(self.handle, id))?;
            library.check((library.close_local_writer)(self.handle, writer))?;
        }
        Ok(())
    }

    fn finish(self, definitions: &[Definition]) -> Result<()> {
        let library = self.library;
        // SAFETY: the archive is open until the last call, and its writer is checked.
        unsafe {
            library.check((library.close_event_files)(self.handle))?;
            library.check((library.close_local_files)(self.handle))?;
            let handle = library.made((library.global_writer)(self.handle))?;
            let mut definer = Definer { library, handle, strings: BTreeMap::new(), counts: [0; 6] };
            definitions.iter().try_for_each(|it| definer.write(it))?;
            library.check((library.close)(self.handle))
        }
    }
}

impl Event {
    /// `writer` must be an open one for events.
    unsafe fn write(self, library: &Library, writer: Handle, time_ns: u64) -> Code {
        macro_rules! call {
            ($function:ident $(, $argument:expr)*) => {
                // SAFETY: the caller vouches for the writer, and there need be no attributes.
                unsafe { (library.$function)(writer, null_mut(), time_ns $(, $argument)*) }
            };
        }
        match self {
            Event::Enter(region) => call!(enter, region),
            Event::Leave(region) => call!(leave, region),
            Event::Measuring(is_on) => call!(measuring, if is_on { 1 } else { 2 }),
            Event::Send(it) => call!(send, it.peer, it.communicator, it.tag, it.bytes),
            Event::Receive(it) => call!(receive, it.peer, it.communicator, it.tag, it.bytes),
            Event::StartSend(it, request) => {
                call!(start_send, it.peer, it.communicator, it.tag, it.bytes, request)
            }
            Event::FinishSend(request) => call!(finish_send, request),
            Event::StartReceive(request) => call!(start_receive, request),
            Event::FinishReceive(it, request) => {
                call!(finish_receive, it.peer, it.communicator, it.tag, it.bytes, request)
            }
            Event::BeginCollective => call!(begin_collective),
            Event::EndCollective(it) => {
                let (sent, received) = (it.sent_bytes, it.received_bytes);
                call!(end_collective, it.operation, it.communicator, it.root, sent, received)
            }
            Event::StartCollective(request) => call!(start_collective, request),
            Event::FinishCollective(it, id) => {
                let (sent, received) = (it.sent_bytes, it.received_bytes);
                call!(finish_collective, it.operation, it.communicator, it.root, sent, received, id)
            }
        }
    }
}

/// Each has numbers of its own.
enum Kind {
    Node,
    Process,
    Thread,
    Region,
    Group,
    Communicator,
}

/// Holds the open writer of the global definitions.
struct Definer<'a> {
    library: &'a Library,
    handle: Handle,
    strings: BTreeMap<String, u32>,
    counts: [u32; 6],
}

impl Definer<'_> {
    fn next(&mut self, kind: Kind) -> u32 {
        let count = &mut self.counts[kind as usize];
        std::mem::replace(count, *count + 1)
    }

    fn string(&mut self, text: &str) -> Result<u32> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        // `otf2-print` shows it as it is, and a zero would end it.
        let tame = CString::new(text.replace(char::is_control, "\u{fffd}"))?;
        let id = self.strings.len() as u32;
        self.strings.insert(text.to_owned(), id);
        // SAFETY: the writer is open, and the text outlives the call.
        self.library.check(unsafe { (self.library.string)(self.handle, id, tame.as_ptr()) })?;
        Ok(id)
    }

    fn write(&mut self, definition: &Definition) -> Result<()> {
        const PROCESS: u8 = 1;
        const CPU_THREAD: u8 = 1;
        const LOCATIONS_OF_RANKS: u8 = 4;
        const RANKS: u8 = 5;
        macro_rules! call {
            ($function:ident $(, $argument:expr)*) => {
                // SAFETY: the writer is open, and a list outlives the call and comes with its length.
                unsafe { (self.library.$function)(self.handle $(, $argument)*) }
            };
        }
        let code = match *definition {
            Definition::Clock { length_ns, started_unix_ns } => {
                call!(clock, 1_000_000_000, 0, length_ns + 1, started_unix_ns.unwrap_or(u64::MAX))
            }
            Definition::Node { ref name, class, parent } => {
                let (id, name, class) =
                    (self.next(Kind::Node), self.string(name)?, self.string(class)?);
                call!(node, id, name, class, parent)
            }
            Definition::Process { ref name, node } => {
                let (id, name) = (self.next(Kind::Process), self.string(name)?);
                call!(process, id, name, PROCESS, node, UNDEFINED)
            }
            Definition::Thread { ref name, event_count, process } => {
                let (id, name) = (self.next(Kind::Thread).into(), self.string(name)?);
                call!(thread, id, name, CPU_THREAD, event_count, process)
            }
            Definition::Region { ref name, ref frame, role, paradigm } => {
                let (id, name, line) = (self.next(Kind::Region), self.string(name)?, frame.line);
                let caller = self.string(&frame.function)?;
                let file =
                    if frame.file.is_empty() { UNDEFINED } else { self.string(&frame.file)? };
                call!(region, id, name, name, caller, role, paradigm, 0, file, line, line)
            }
            Definition::Ranks(ref members) | Definition::Group(ref members) => {
                let (id, name) = (self.next(Kind::Group), self.string("")?);
                let kind = if id == 0 { LOCATIONS_OF_RANKS } else { RANKS };
                call!(
                    group,
                    id,
                    name,
                    kind,
                    paradigm::MPI,
                    0,
                    members.len() as u32,
                    members.as_ptr()
                )
            }
            Definition::Communicator { ref name, groups: [one, other] } => {
                let (id, name) = (self.next(Kind::Communicator), self.string(name)?);
                match one == other {
                    true => call!(communicator, id, name, one, UNDEFINED, 0),
                    false => call!(intercommunicator, id, name, one, other, UNDEFINED, 0),
                }
            }
        };
        self.library.check(code)
    }
}
