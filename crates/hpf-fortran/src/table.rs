//! The element types and the operations, with the numbers that `hpf.h` gives them.

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub number: usize,
    /// Its distributed arrays are of the type `hpf_NAME`.
    pub name: &'static str,
    pub declaration: &'static str,
}

const fn element(number: usize, name: &'static str, declaration: &'static str) -> Element {
    Element { number, name, declaration }
}

pub const ELEMENTS: [Element; 9] = [
    element(0, "integer1", "integer(c_int8_t)"),
    element(1, "integer2", "integer(c_int16_t)"),
    element(2, "integer4", "integer(c_int32_t)"),
    element(3, "integer8", "integer(c_int64_t)"),
    element(4, "real4", "real(c_float)"),
    element(5, "real8", "real(c_double)"),
    element(6, "complex4", "complex(c_float_complex)"),
    element(7, "complex8", "complex(c_double_complex)"),
    element(9, "logical", "logical"),
];
pub const INTEGER: Element = ELEMENTS[2];
pub const LOGICAL: Element = ELEMENTS[8];
pub const INTEGERS: &[Element] = ELEMENTS.split_at(4).0;
pub const ORDERED: &[Element] = ELEMENTS.split_at(6).0;
pub const NUMBERS: &[Element] = ELEMENTS.split_at(8).0;

/// Each one's position is its number.
pub const OPERATIONS: [(&str, &[Element]); 12] = [
    ("all", &[LOGICAL]),
    ("any", &[LOGICAL]),
    ("copy", &ELEMENTS),
    ("count", &[LOGICAL]),
    ("iall", INTEGERS),
    ("iany", INTEGERS),
    ("iparity", INTEGERS),
    ("maxval", ORDERED),
    ("minval", ORDERED),
    ("parity", &[LOGICAL]),
    ("product", NUMBERS),
    ("sum", NUMBERS),
];
pub const SORTS: [&str; 4] = ["sort_up", "sort_down", "grade_up", "grade_down"];
pub const BIT_FUNCTIONS: [&str; 4] = ["leadz", "popcnt", "poppar", "ilen"];

/// One operation on one type.
#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub number: usize,
    pub element: Element,
    pub result: Element,
    /// Whether HPF calls its array MASK, so that it has no other mask.
    pub is_of_mask: bool,
}

pub fn cases() -> impl Iterator<Item = Case> {
    OPERATIONS.into_iter().enumerate().flat_map(|(number, (name, elements))| {
        elements.iter().map(move |&element| {
            let result = if name == "count" { INTEGER } else { element };
            Case { name, number, element, result, is_of_mask: elements == [LOGICAL] }
        })
    })
}

impl Case {
    /// The keyword of its array.
    pub fn array(self) -> &'static str {
        if self.is_of_mask { "mask" } else { "array" }
    }
}
