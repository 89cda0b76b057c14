//! `libpvm3.so.3`.

#[unsafe(no_mangle)]
extern "C" fn pvm_version() -> *const std::ffi::c_char {
    c"3.4.6".as_ptr()
}
