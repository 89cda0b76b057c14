//! The functions of the table, and the forms derived from them.

use crate::Kind;

const CHAPTERS: [&str; 9] = [
    include_str!("../table/functions/environment.txt"),
    include_str!("../table/functions/point_to_point.txt"),
    include_str!("../table/functions/datatypes.txt"),
    include_str!("../table/functions/collectives.txt"),
    include_str!("../table/functions/communicators.txt"),
    include_str!("../table/functions/one_sided.txt"),
    include_str!("../table/functions/files.txt"),
    include_str!("../table/functions/tools.txt"),
    include_str!("../table/functions/compatibility.txt"),
];

/// Which way a parameter's value travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The call reads it.
    In,
    /// The call writes it.
    Out,
    /// The call reads it and may write it.
    InOut,
}

/// One parameter of a [`Function`].
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name in the header and in error messages.
    pub name: String,
    /// What it means.
    pub kind: &'static Kind,
    /// Which way it travels.
    pub direction: Direction,
    /// Whether it is an array of its kind.
    pub is_array: bool,
    /// What says how long the array is, where the table gives that.
    pub length: Option<String>,
}

impl Parameter {
    pub(crate) fn parse(text: &str) -> Self {
        let (direction, text) = match text.split_once(' ') {
            Some(("out", rest)) => (Direction::Out, rest),
            Some(("inout", rest)) => (Direction::InOut, rest),
            _ => (Direction::In, text),
        };
        let (name, kind) = text.split_once(": ").unwrap_or((text, text));
        let array = kind.trim_end_matches(']').split_once('[');
        let (kind, length) = array.unwrap_or((kind, ""));
        Self {
            name: name.to_owned(),
            kind: Kind::named(kind),
            direction,
            is_array: array.is_some(),
            length: (!length.is_empty()).then(|| length.to_owned()),
        }
    }

    /// Whether C passes a pointer to the kind's type, rather than a value of it.
    pub fn is_by_address(&self) -> bool {
        self.is_array || self.kind.is_memory() || self.direction != Direction::In
    }
}

/// One C function, which has a `PMPI_` twin.
#[derive(Clone, Debug)]
pub struct Function {
    /// The title of its section.
    pub section: &'static str,
    /// Its C name, such as `MPI_Send_c`.
    pub name: String,
    /// The name of the Rust function that does its work, such as `send`.
    pub body: String,
    /// Its parameters in C's order.
    pub parameters: Vec<Parameter>,
    /// What it returns, if not an error code.
    pub returns: Option<&'static Kind>,
    /// For a send, its `SendMode`, which the body takes after the C parameters.
    pub send_mode: Option<&'static str>,
    /// For a collective, its `Form`, which the body takes in place of any info and request.
    pub form: Option<&'static str>,
    /// Whether it is a derived large-count form.
    pub is_large: bool,
    /// Whether it may be called before `MPI_Init` and after `MPI_Finalize`.
    pub is_anytime: bool,
    /// Whether it returns its one argument as another type.
    pub is_cast: bool,
    /// Whether its body takes no arguments.
    pub is_unread: bool,
    /// Whether C declares it with `...`.
    pub is_variadic: bool,
}

impl Function {
    /// The C type of `parameter`'s kind in this function.
    pub fn c_type_of(&self, parameter: &Parameter) -> &'static str {
        if self.is_large { &parameter.kind.large_c_type } else { &parameter.kind.c_type }
    }

    /// Whether MPI 5.0's standard ABI has it.
    pub fn is_standard(&self) -> bool {
        !["Conversions for Fortran", "Removed names", "Extensions"].contains(&self.section)
    }

    /// The form named `name` that yields a request instead of a status.
    fn with_request(&self, name: &str, extra_parameters: &[&str]) -> Self {
        let mut form = self.clone();
        form.name = format!("MPI_{name}");
        form.body = name.to_lowercase();
        form.parameters.retain(|parameter| parameter.kind.name != "status");
        let added = extra_parameters.iter().chain(&["out request"]);
        form.parameters.extend(added.map(|text| Parameter::parse(text)));
        form
    }

    /// This collective's nonblocking and persistent forms.
    fn deferred_forms(&self) -> [Self; 2] {
        let name = self.name.trim_start_matches("MPI_");
        [
            ("Nonblocking", self.with_request(&format!("I{}", name.to_lowercase()), &[])),
            ("Persistent", self.with_request(&format!("{name}_init"), &["info"])),
        ]
        .map(|(form, function)| Self {
            form: Some(form),
            body: self.body.clone(),
            ..function
        })
    }

    /// This send in each of MPI's modes. A ready send is served as a standard one.
    fn in_each_mode(&self) -> [Self; 4] {
        [("", "Standard"), ("b", "Buffered"), ("s", "Synchronous"), ("r", "Standard")].map(
            |(letter, mode)| {
                let name = self.body.replace("send", &format!("{letter}send"));
                let name = format!("MPI_{}{}", name[..1].to_uppercase(), &name[1..]);
                Self { name, send_mode: Some(mode), ..self.clone() }
            },
        )
    }

    fn large(&self) -> Self {
        Self { name: format!("{}_c", self.name), is_large: true, ..self.clone() }
    }
}

/// Every function of the table, derived forms included.
///
/// An entry is `NAME... (PARAMETER, ...) MARK...`; an indented line continues it, and `= Title`
/// starts a section. A name gets the prefix `MPI_` unless it starts with `MPIX_`. A parameter is
/// `[out|inout] NAME[: KIND]`, where the kind is one of `table/kinds.txt`, has `[]` after it for an
/// array, and defaults to the name. An array whose elements differ between the two ABIs has its
/// length in the brackets: a parameter, or a function of `muster-abi-standard`'s `lengths`.
///
/// | mark | meaning |
/// |---|---|
/// | `large` | Every form also has a large-count twin, `NAME_c`, with the same body. |
/// | `nonblocking` | There is also `Iname`, with a request instead of any status. |
/// | `requested` | There is also `Rname`, with a request. |
/// | `persistent` | There is also `NAME_init`, with an info and a request. |
/// | `collective` | There are also `Iname` and `NAME_init`, and all three have one body. |
/// | `modes` | Every form is a send, and also comes as `Bsend`, `Ssend` and `Rsend`, with one body. |
/// | `anytime` | It needs no `MPI_Init`. |
/// | `body=OTHER` | It shares the body of the function `OTHER`. |
/// | `returns=KIND` | It returns a value, cannot fail and needs no `MPI_Init`. |
/// | `cast` | It returns its argument, so it has no body. |
/// | `unread` | Its body takes none of its arguments. |
/// | `variadic` | C declares it with `...`. |
pub fn functions() -> Vec<Function> {
    let entries = CHAPTERS.into_iter().flat_map(crate::entries);
    entries.flat_map(|(section, entry)| parse(section, &entry)).collect()
}

fn parse(section: &'static str, entry: &str) -> Vec<Function> {
    let [names, parameters, marks] = entry.split(['(', ')']).collect::<Vec<_>>()[..] else {
        panic!("`{entry}` is not of the form NAME (PARAMETERS) MARKS");
    };
    let parameters = parameters.split(',').map(str::trim).filter(|text| !text.is_empty());
    let parameters: Vec<_> = parameters.map(Parameter::parse).collect();
    names.split_whitespace().flat_map(|name| forms(section, name, &parameters, marks)).collect()
}

fn forms(
    section: &'static str,
    name: &str,
    parameters: &[Parameter],
    marks: &str,
) -> Vec<Function> {
    let mut base = Function {
        section,
        name: if name.starts_with("MPIX_") { name.to_owned() } else { format!("MPI_{name}") },
        body: name.to_lowercase(),
        parameters: parameters.to_vec(),
        returns: None,
        send_mode: None,
        form: None,
        is_large: false,
        is_anytime: false,
        is_cast: false,
        is_unread: false,
        is_variadic: false,
    };
    let lowercase = name.to_lowercase();
    let mut forms = Vec::new();
    let (mut has_large, mut has_modes) = (false, false);
    for mark in marks.split_whitespace() {
        match mark.split_once('=').unwrap_or((mark, "")) {
            ("large", "") => has_large = true,
            ("modes", "") => has_modes = true,
            ("nonblocking", "") => forms.push(base.with_request(&format!("I{lowercase}"), &[])),
            ("requested", "") => forms.push(base.with_request(&format!("R{lowercase}"), &[])),
            ("persistent", "") => forms.push(base.with_request(&format!("{name}_init"), &["info"])),
            ("collective", "") => base.form = Some("Blocking"),
            ("anytime", "") => base.is_anytime = true,
            ("cast", "") => base.is_cast = true,
            ("unread", "") => base.is_unread = true,
            ("variadic", "") => base.is_variadic = true,
            ("body", other) => base.body = other.to_lowercase(),
            ("returns", kind) => base.returns = Some(Kind::named(kind)),
            _ => panic!("{name} has the unknown mark `{mark}`"),
        }
    }
    if base.form.is_some() {
        forms.extend(base.deferred_forms());
    }
    forms.insert(0, base);
    if has_modes {
        forms = forms.iter().flat_map(Function::in_each_mode).collect();
    }
    let with_twin =
        |form: Function| [has_large.then(|| form.large()), Some(form)].into_iter().rev();
    forms.into_iter().flat_map(with_twin).flatten().collect()
}
