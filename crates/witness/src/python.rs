//! The line of Python that has called mpi4py, by the interpreter's stable interface.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use muster_trace::SourceLine;

type Object = *mut c_void;

macro_rules! interface {
    ($($name:ident: $type:ty),*) => {
        #[allow(non_snake_case)]
        struct Interpreter { $($name: $type),* }

        impl Interpreter {
            fn find() -> Option<Interpreter> {
                // SAFETY: the names are C strings, and those are their functions' types.
                unsafe {
                    let address = |name: &str| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr().cast());
                    Some(Interpreter {
                        $($name: std::mem::transmute::<*mut c_void, Option<$type>>(address(concat!(stringify!($name), "\0")))?),*
                    })
                }
            }
        }
    };
}

interface!(
    Py_IsInitialized: extern "C" fn() -> c_int,
    PyGILState_GetThisThreadState: extern "C" fn() -> Object,
    PyGILState_Ensure: extern "C" fn() -> c_int,
    PyGILState_Release: extern "C" fn(c_int),
    PyEval_GetFrame: extern "C" fn() -> Object,
    PyFrame_GetLineNumber: extern "C" fn(Object) -> c_int,
    PyFrame_GetCode: extern "C" fn(Object) -> Object,
    PyObject_GetAttrString: extern "C" fn(Object, *const c_char) -> Object,
    PyUnicode_AsUTF8AndSize: extern "C" fn(Object, *mut isize) -> *const c_char,
    PyErr_Occurred: extern "C" fn() -> Object,
    PyErr_Clear: extern "C" fn(),
    Py_DecRef: extern "C" fn(Object)
);

/// It exists only while this thread has the interpreter's lock.
pub struct Frame {
    python: &'static Interpreter,
    code: Object,
    line: u32,
}

static INTERPRETER: OnceLock<Option<Interpreter>> = OnceLock::new();

/// Whether the process has an interpreter.
pub fn is_present() -> bool {
    INTERPRETER.get_or_init(Interpreter::find).is_some()
}

/// Gives `action` the line that this thread is in, if it runs Python. It takes the interpreter's lock.
pub fn with_frame<Value>(action: impl FnOnce(Option<&Frame>) -> Value) -> Value {
    let is_running = |it: &&Interpreter| {
        (it.Py_IsInitialized)() != 0 && !(it.PyGILState_GetThisThreadState)().is_null()
    };
    let Some(python) = INTERPRETER.get_or_init(Interpreter::find).as_ref().filter(is_running)
    else {
        return action(None);
    };
    // mpi4py gives the lock up around a call.
    let before = (python.PyGILState_Ensure)();
    let is_calm = (python.PyErr_Occurred)().is_null();
    let frame =
        is_calm.then(|| (python.PyEval_GetFrame)()).filter(|it| !it.is_null()).map(|frame| Frame {
            python,
            code: (python.PyFrame_GetCode)(frame),
            line: (python.PyFrame_GetLineNumber)(frame).max(0) as u32,
        });
    let value = action(frame.as_ref());
    frame.iter().for_each(|frame| (python.Py_DecRef)(frame.code));
    (python.PyGILState_Release)(before);
    value
}

impl Frame {
    /// What tells it from other lines.
    pub fn position(&self) -> (usize, u32) {
        (self.code as usize, self.line)
    }

    /// Its function, file and line.
    pub fn source(&self) -> SourceLine {
        let file = self.text(c"co_filename").unwrap_or_default();
        let whole = std::fs::canonicalize(&file).map(|path| path.to_string_lossy().into_owned());
        let function = self.text(c"co_name").unwrap_or_default();
        (self.python.PyErr_Clear)();
        SourceLine { function, file: whole.unwrap_or(file), line: self.line }
    }

    fn text(&self, attribute: &CStr) -> Option<String> {
        let value = (self.python.PyObject_GetAttrString)(self.code, attribute.as_ptr());
        let text =
            (self.python.PyUnicode_AsUTF8AndSize)(Some(value).filter(|it| !it.is_null())?, &mut 0);
        // SAFETY: it is a C string, which lasts as long as the value.
        let text = (!text.is_null())
            .then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
        (self.python.Py_DecRef)(value);
        text
    }
}
