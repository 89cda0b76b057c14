//! The interfaces to the functions of `hpf.h`.

/// Each function's result, its name without `hpf_`, and its parameters, as `declaration` reads them.
const FUNCTIONS: &[(&str, &str, &str)] = &[
    ("p", "create_fortran", "iiiD"),
    ("p", "wrap_fortran", "piiL"),
    ("p", "align", "piiD"),
    ("p", "like", "pi"),
    ("", "free", "p"),
    ("i", "span_fortran", "piO"),
    ("p", "part_fortran", "piO"),
    ("i", "inquire", "pM"),
    ("l", "global_index", "pil"),
    ("l", "position", "pil"),
    ("i", "owner", "pL"),
    ("i", "fill", "pp"),
    ("i", "halo", "p"),
    ("i", "halo_start", "p"),
    ("i", "halo_wait", "p"),
    ("i", "assign", "pp"),
    ("p", "transpose", "pp"),
    ("p", "cshift", "pli"),
    ("p", "eoshift", "plip"),
    ("i", "get", "pppp"),
    ("i", "put", "pppp"),
    ("i", "write", "pSl"),
    ("i", "read", "pSl"),
    ("i", "reduce", "ippp"),
    ("p", "reduce_dim", "ipip"),
    ("p", "prefix", "ipippi"),
    ("p", "suffix", "ipippi"),
    ("p", "scatter", "ippiPp"),
    ("p", "sort_up", "pi"),
    ("p", "sort_down", "pi"),
    ("p", "grade_up", "pi"),
    ("p", "grade_down", "pi"),
    ("p", "bits", "ip"),
    ("i", "bits_of", "ili"),
    ("i", "number_of_processors", ""),
    ("i", "my_processor", ""),
    ("i", "errors_return", "i"),
    ("p", "error", ""),
    ("i", "refuse", "pSS"),
];

/// A small letter is passed by value, and a capital by address.
fn declaration(letter: char, name: &str) -> String {
    match letter {
        'i' | 'l' | 'p' => format!("{}, value :: {name}", type_of(letter)),
        'O' => format!("integer(c_int64_t), intent(inout) :: {name}(*)"),
        'M' => format!("type(c_mapping), intent(inout) :: {name}"),
        _ => format!("{}, intent(in) :: {name}(*)", type_of(letter)),
    }
}

fn type_of(letter: char) -> &'static str {
    match letter {
        'i' => "integer(c_int)",
        'l' | 'L' => "integer(c_int64_t)",
        'D' => "type(c_dim)",
        'S' => "character(kind=c_char)",
        _ => "type(c_ptr)",
    }
}

pub fn interfaces() -> String {
    String::from_iter(FUNCTIONS.iter().map(|(result, name, parameters)| {
        let names = Vec::from_iter((0..parameters.len()).map(|at| format!("a{at}")));
        let kind = if result.is_empty() { "subroutine" } else { "function" };
        // ILEN is elemental.
        let purity = if *name == "bits_of" { "pure " } else { "" };
        let lines = parameters.chars().zip(&names).map(|(letter, name)| declaration(letter, name));
        let lines = lines.chain(result.chars().map(|it| format!("{} :: c_{name}", type_of(it))));
        format!(
            "{purity}{kind} c_{name}({}) bind(c, name='hpf_{name}')\nimport\n{}\nend {kind}\n",
            names.join(", "),
            Vec::from_iter(lines).join("\n")
        )
    }))
}
