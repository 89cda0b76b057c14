//! Packing into the send buffer, and unpacking from the receive buffer.

use super::*;
use crate::buffers::{Buffer, Envelope};

#[inline]
pub fn pack(values: Result<Values>) -> Result<c_int> {
    library::with(|library| {
        let (buffer, spares) = library.buffers.for_packing()?;
        buffer.pack(values?, spares).and(Ok(0))
    })
}

#[inline]
pub fn unpack(values: Result<Values>) -> Result<c_int> {
    library::with(|library| library.buffers.for_unpacking()?.unpack(values?).and(Ok(0)))
}

macro_rules! pairs {
    ($($pack:ident $unpack:ident $kind:ident,)*) => {
        export! {$(
            local fn $pack(start: *const c_void, count: c_int, stride: c_int) {
                pack(Values::new(Kind::$kind, start, count, stride))
            }

            local fn $unpack(start: *mut c_void, count: c_int, stride: c_int) {
                unpack(Values::new(Kind::$kind, start, count, stride))
            }
        )*}
    };
}

pairs! {
    pvm_pkbyte pvm_upkbyte BYTE,
    pvm_pkshort pvm_upkshort SHORT,
    pvm_pkushort pvm_upkushort UNSIGNED_SHORT,
    pvm_pkint pvm_upkint INT,
    pvm_pkuint pvm_upkuint UNSIGNED_INT,
    pvm_pklong pvm_upklong LONG,
    pvm_pkulong pvm_upkulong UNSIGNED_LONG,
    pvm_pkfloat pvm_upkfloat FLOAT,
    pvm_pkcplx pvm_upkcplx COMPLEX,
    pvm_pkdouble pvm_upkdouble DOUBLE,
    pvm_pkdcplx pvm_upkdcplx DOUBLE_COMPLEX,
}

/// Shows `work` the send buffer, and a copy of another's envelope and body.
fn pack_other(
    id: c_int,
    work: impl FnOnce(&mut Buffer, &mut muster_transport::Spares, Envelope, &[u8]) -> Result<()>,
) -> Result<c_int> {
    library::with(|library| {
        library.buffers.for_packing()?;
        require(id != library.buffers.sending)?;
        let other = library.buffers.get(id)?;
        let (envelope, body) = (other.envelope, other.contents().to_vec());
        let (buffer, spares) = library.buffers.for_packing()?;
        work(buffer, spares, envelope, &body).and(Ok(0))
    })
}

export! {
    local fn pvm_pkstr(string: Text) {
        require(!string.is_null())?;
        library::with(|library| {
            let (buffer, spares) = library.buffers.for_packing()?;
            buffer.pack_counted(CStr::from_ptr(string).to_bytes_with_nul(), spares).and(Ok(0))
        })
    }

    local fn pvm_upkstr(string: *mut u8) {
        require(!string.is_null())?;
        library::with(|library| {
            let bytes = library.buffers.for_unpacking()?.unpack_counted()?;
            string.copy_from(bytes.as_ptr(), bytes.len());
            Ok(0)
        })
    }

    local fn pvm_pkmesg(id: c_int) {
        pack_other(id, |buffer, spares, it, body| {
            let (length, encoding) = (body.len() as c_int, it.encoding as c_int);
            let header = [length, it.context, it.tag, it.wait_id, encoding, 0, it.source, it.destination];
            buffer.pack_ints(&header, spares)?;
            buffer.pack_counted(body, spares)
        })
    }

    local fn pvm_pkmesgbody(id: c_int) {
        pack_other(id, |buffer, spares, other, body| {
            (other.encoding == buffer.envelope.encoding).then_some(()).ok_or(Code::Mismatch)?;
            buffer.pack_now(Values::new(Kind::BYTE, body.as_ptr(), body.len() as c_int, 1)?, spares)
        })
    }

    local fn pvm_upkmesg() {
        library::with(|library| {
            let outer = library.buffers.for_unpacking()?;
            let [_, context, tag, wait_id, encoding, _, source, destination] = outer.unpack_ints()?;
            let (body, encoding) = (outer.unpack_counted()?.to_vec().into(), encoding as u32);
            let envelope = Envelope { source, rank: None, destination, tag, context, wait_id, encoding };
            Ok(library.buffers.add(Buffer { envelope, body, ..Buffer::default() }))
        })
    }
}

/// Exports a function of `formats.c`. Only Rust's own symbols leave the library, and a jump keeps any arguments as they are.
macro_rules! variadic {
    ($($name:ident $body:ident,)*) => {$(
        unsafe extern "C" {
            fn $body();
        }

        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
            std::arch::naked_asm!("jmp {}", sym $body);
            #[cfg(target_arch = "s390x")]
            std::arch::naked_asm!("jg {}", sym $body);
            #[cfg(target_arch = "riscv64")]
            std::arch::naked_asm!("tail {}", sym $body);
            #[cfg(not(any(target_arch = "x86_64", target_arch = "x86", target_arch = "s390x", target_arch = "riscv64")))]
            std::arch::naked_asm!("b {}", sym $body);
        }
    )*};
}

variadic! {
    pvm_packf muster_packf,
    pvm_unpackf muster_unpackf,
    pvm_vpackf muster_vpackf,
    pvm_vunpackf muster_vunpackf,
}
