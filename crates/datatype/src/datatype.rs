//! The datatype itself, and what can be asked of it.

use std::sync::Arc;

use crate::Primitive;
use crate::bounds::Bounds;
use crate::layout::Layout;
use crate::signature::Signature;

/// Which values one element of a buffer holds, and where they lie. Immutable and cheap to clone.
#[derive(Clone, Debug)]
pub struct Datatype(Storage);

/// Primitives are static, so that cloning the commonest types touches no reference count.
#[derive(Clone, Debug)]
enum Storage {
    Static(&'static Description),
    Shared(Arc<Description>),
}

#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub size: usize,
    pub extent: isize,
    /// The most elements that make one run of bytes: none, one or any number.
    pub contiguous_count: usize,
    pub bounds: Bounds,
    pub signature: Signature,
    pub layout: Layout,
    /// How many levels of types lie beneath this one.
    pub depth: usize,
}

impl Description {
    pub const fn primitive(primitive: Primitive) -> Description {
        let size = primitive.size();
        Description {
            size,
            extent: size as isize,
            contiguous_count: usize::MAX,
            bounds: Bounds::of_value(size, primitive.alignment()),
            signature: Signature::Primitive(primitive),
            layout: Layout::dense(0, size),
            depth: 0,
        }
    }
}

impl Datatype {
    /// One value of a basic type.
    #[inline]
    pub const fn primitive(primitive: Primitive) -> Datatype {
        Datatype(Storage::Static(primitive.description()))
    }

    /// `MPI_BYTE`.
    #[inline]
    pub fn byte() -> &'static Datatype {
        static BYTE: Datatype = Datatype::primitive(Primitive::Byte);
        &BYTE
    }

    pub(crate) fn derived(description: Description) -> Datatype {
        Datatype(Storage::Shared(Arc::new(description)))
    }

    #[inline]
    pub(crate) fn description(&self) -> &Description {
        match &self.0 {
            Storage::Static(description) => description,
            Storage::Shared(description) => description,
        }
    }

    /// The primitive, if this type is that and was not derived from it.
    #[inline]
    pub fn as_primitive(&self) -> Option<Primitive> {
        match self.0 {
            Storage::Static(Description { signature: Signature::Primitive(value), .. }) => {
                Some(*value)
            }
            _ => None,
        }
    }

    /// The bytes of data in one element, gaps left out. At most `isize::MAX`.
    #[inline]
    pub fn size(&self) -> usize {
        self.description().size
    }

    /// The distance from one element of an array to the next. It may be zero or negative.
    #[inline]
    pub fn extent(&self) -> isize {
        self.description().extent
    }

    /// Where the extent starts, relative to the buffer's address.
    #[inline]
    pub fn lower_bound(&self) -> isize {
        self.description().bounds.lower.at
    }

    /// Where the lowest byte of data lies, relative to the buffer's address.
    #[inline]
    pub fn true_lower_bound(&self) -> isize {
        self.description().bounds.true_lower
    }

    /// The distance from the lowest byte of one element's data to just past its highest.
    #[inline]
    pub fn true_extent(&self) -> isize {
        let bounds = &self.description().bounds;
        bounds.true_upper - bounds.true_lower
    }

    /// Whether `count` elements are one run of `count * size` bytes, in their packed order,
    /// starting at the true lower bound.
    #[inline]
    pub fn is_contiguous(&self, count: usize) -> bool {
        count <= self.description().contiguous_count
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust number that MPI has a type for. The trait is sealed, so unsafe code may rely on this:
/// every implementor is as large as its datatype, has no padding, and is valid for any bits.
pub trait Element: Copy + Send + Sync + 'static + sealed::Sealed {
    /// The datatype of one such number.
    fn datatype() -> &'static Datatype;
}

macro_rules! elements {
    ($($number:ty => $primitive:ident),*) => {$(
        impl sealed::Sealed for $number {}

        impl Element for $number {
            #[inline]
            fn datatype() -> &'static Datatype {
                static DATATYPE: Datatype = Datatype::primitive(Primitive::$primitive);
                &DATATYPE
            }
        }
    )*};
}

elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128, isize => Address);
elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => UnsignedLong);
elements!(f32 => F32, f64 => F64);
