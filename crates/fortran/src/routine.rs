//! What the table says of one routine.

/// No C function has more.
pub const MOST_PARAMETERS: usize = 13;

/// The way from a Fortran routine to its C function.
pub struct Routine {
    /// `MPI_X` and `PMPI_X`, whose real types the steps imply.
    pub functions: [unsafe extern "C" fn(); 2],
    pub role: Role,
    /// Whether `ierror` follows the other arguments.
    pub reports: bool,
    length: u8,
    steps: [Step; MOST_PARAMETERS],
}

impl Routine {
    pub const fn new(
        functions: [unsafe extern "C" fn(); 2],
        role: Role,
        reports: bool,
        given: &[Step],
    ) -> Self {
        let mut steps = [Step::Omitted; MOST_PARAMETERS];
        steps.split_at_mut(given.len()).0.copy_from_slice(given);
        Self { functions, role, reports, length: given.len() as u8, steps }
    }

    /// One for each of C's parameters.
    pub fn steps(&self) -> &[Step] {
        &self.steps[..usize::from(self.length).min(MOST_PARAMETERS)]
    }
}

/// Which interface a symbol belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `mpif.h` and `use mpi`.
    Classic,
    /// `use mpi_f08`.
    Modern,
    /// `use mpi_f08`, with each buffer passed as gfortran's array descriptor.
    Described,
}

/// How long a routine uses its buffers, or what it does to those of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Blocking,
    Nonblocking,
    Persistent,
    /// It goes on using them, and no request tells for how long.
    Lasting,
    Starts,
    Completes,
    Frees,
}

/// What makes one of C's arguments from Fortran's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Both languages pass this by address, in one form.
    Reference,
    // C takes these by value.
    Integer,
    Address,
    Wide,
    Keyval,
    File,
    /// Fortran has no such argument.
    Omitted,

    /// A buffer of which only the first element matters.
    Location,
    Source,
    Target,
    // The next two arguments are a count and a datatype that describe all of this buffer, and no other.
    CountedSource,
    CountedTarget,
    /// The address of a detached buffer, which only `mpi_f08` has room for.
    Detached,

    Status,
    Weights,
    ErrorCodes,
    FileOut,
    /// An array that follows its length.
    Requests,
    Index,
    /// An array that follows its length.
    Indices,
    // MPI-1's functions have no address-sized integers in Fortran.
    IntegersAsAddresses,
    AddressAsInteger,

    /// A string whose blanks at both ends mean nothing.
    Text,
    /// A string whose leading blanks count.
    Name,
    TextOut,
    /// The room for a string, and then its length. Only C counts a null.
    Capacity,
    Commands,
    Arguments,
    ArgumentLists,

    Attribute,
    IntegerAttribute,
    AttributeOut,
    IntegerAttributeOut,

    CopyCallback,
    DeleteCallback,
    KeyvalState,
    IntegerKeyvalState,
    QueryCallback,
    FreeCallback,
    CancelCallback,
    RequestState,
    ConversionCallback,
    LargeConversionCallback,
    ExtentCallback,
    DatarepState,
}

impl Step {
    pub fn is_buffer(self) -> bool {
        use Step::*;
        matches!(self, Location | Source | Target | CountedSource | CountedTarget)
    }

    /// Whether the compiler adds the argument's length at the end of the list.
    pub fn has_length(self) -> bool {
        use Step::*;
        matches!(self, Text | Name | TextOut | Commands | Arguments | ArgumentLists)
    }
}
