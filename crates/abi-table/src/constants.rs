//! The constants of both ABIs.

/// What the ABI's values depend on.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The size of a pointer, and so of `long` and `MPI_Aint`.
    pub pointer_bytes: usize,
    /// The size of `long double`.
    pub long_double_bytes: usize,
}

impl Target {
    /// The Linux target that Cargo describes by `CARGO_CFG_TARGET_ARCH` and
    /// `CARGO_CFG_TARGET_POINTER_WIDTH`.
    pub fn new(architecture: &str, pointer_bits: usize) -> Self {
        let long_double_bytes = match architecture {
            "x86" => 12,
            "arm" | "mips" => 8,
            _ => 16,
        };
        Self { pointer_bytes: pointer_bits / 8, long_double_bytes }
    }
}

/// One line of `table/constants.txt`.
#[derive(Debug)]
pub struct Constant {
    /// The title of its section.
    pub section: &'static str,
    /// Its name without `MPI_`.
    pub name: String,
    /// Its C type.
    pub c_type: String,
    /// Its value in MPICH's ABI, as a decimal or hexadecimal literal.
    pub value: String,
    /// The same for the standard ABI, if that has it.
    pub standard_value: Option<String>,
    /// For an `int`, the kind of parameter that it is a special value of, if any.
    pub family: Option<String>,
}

/// Every constant, with the value that it has on `target`.
pub fn constants(target: Target) -> Vec<Constant> {
    let mut heading = String::new();
    let mut constants = Vec::new();
    for (section, line) in crate::entries(include_str!("../table/constants.txt")) {
        if line.starts_with('[') {
            line.trim_matches(['[', ']']).clone_into(&mut heading);
            continue;
        }
        let [name, value, standard_value] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("`{line}` is not of the form NAME MPICH_VALUE STANDARD_VALUE");
        };
        let mut heading = heading.split(" | ").map(str::to_owned);
        let value = value
            .replace("{word}", &format!("{:02x}", target.pointer_bytes))
            .replace("{long_double}", &format!("{:02x}", target.long_double_bytes))
            .replace("{long_double_complex}", &format!("{:02x}", 2 * target.long_double_bytes));
        constants.push(Constant {
            section,
            name: name.to_owned(),
            c_type: heading.next().unwrap_or_default(),
            value,
            standard_value: (standard_value != "-").then(|| standard_value.to_owned()),
            family: heading.next(),
        });
    }
    constants
}
