//! The types of distributed arrays, and their procedures.

use crate::library::{self, DIM, Form, REQUIRED_DIM, colons};
use crate::module::Module;
use crate::table::{BIT_FUNCTIONS, ELEMENTS, Element, INTEGERS, LOGICAL, ORDERED, cases};

const FORM: Form = Form::Distributed;
/// What serves all types, by its generic name.
const UNTYPED: [(&str, &str); 9] = [
    ("size", "size_of"),
    ("shape", "shape_of"),
    ("lbound", "lower_bound"),
    ("lbound", "lower_bounds"),
    ("ubound", "upper_bound"),
    ("ubound", "upper_bounds"),
    ("hpf_distribution", "tell_distribution"),
    ("hpf_template", "tell_template"),
    ("hpf_alignment", "tell_alignment"),
];
/// Each mapping inquiry's array and outputs.
const INQUIRIES: [(&str, &str, &str); 3] = [
    (
        "distribution",
        "distributee",
        "axis_type(:) axis_info(:) processors_rank processors_shape(:)",
    ),
    (
        "template",
        "alignee",
        "template_rank lb(:) ub(:) axis_type(:) axis_info(:) number_aligned dynamic",
    ),
    ("alignment", "alignee", "lb(:) ub(:) stride(:) axis_map(:) identity_map dynamic ncopies"),
];

pub fn module() -> Module {
    let mut module = Module::new("typed", &["operations", "inquiries"]);
    UNTYPED.iter().for_each(|(generic, specific)| module.extend(generic, specific));
    for element in ELEMENTS {
        derived_type(&mut module, element);
        moves(&mut module, element);
        plain_inquiries(&mut module, element);
        (1..=7).for_each(|rank| local_part(&mut module, element, rank));
    }
    INTEGERS.iter().for_each(|&element| bits(&mut module, element));
    reductions(&mut module);
    library::add(&mut module, FORM);
    module
}

/// Assignment is bound to the type, so that no `only` list can lose it.
fn derived_type(module: &mut Module, element: Element) {
    let Element { number, name, declaration } = element;
    let to = format!("class(hpf_{name}), intent(inout) :: to");
    let mut assignments = Vec::new();
    let mut assignment = |kind: &str, from: String, body: &str| {
        assignments.push(format!("assign_{name}_{}", assignments.len()));
        module.procedure(kind, &assignments[assignments.len() - 1], &[to.clone(), from], body);
    };
    // Were it not elemental, an array of arrays would have only its handles copied.
    let from = FORM.operand(element, "from");
    assignment("impure elemental subroutine", from, "call assign(to, from)");
    let from = Form::Plain(0).operand(element, "from");
    assignment("subroutine", from, "call assign_plain(to, from)");
    for other in ORDERED.iter().filter(|&&other| other != element && element != LOGICAL) {
        let body = format!("{declaration} :: value\nvalue = from\ncall assign_plain(to, value)");
        assignment("subroutine", format!("{}, intent(in) :: from", other.declaration), &body);
    }
    let list = assignments.join(", ");
    module.procedure(
        "function",
        &format!("of_{name}"),
        &[],
        &format!("integer :: r\nr = {number}"),
    );
    module.declarations += &format!(
        "type, public, extends(hpf_array) :: hpf_{name}\ncontains\n\
         procedure, nopass :: element_type => of_{name}\nprocedure, private :: {list}\n\
         generic :: assignment(=) => {list}\nend type\n"
    );
}

fn moves(module: &mut Module, element: Element) {
    let Element { name, declaration, .. } = element;
    let (array, shift) = (FORM.operand(element, "array"), "integer, intent(in) :: shift");
    let list = |name| format!("integer, intent(in), optional :: {name}(:)");
    let mut function = |generic, arguments: &[String], call: &str| {
        module.specific("function", generic, arguments, &format!("type(hpf_{name}) :: r\n{call}"));
    };
    function(
        "cshift",
        &[array.clone(), shift.into(), DIM.into()],
        "call conclude(r, c_cshift(handle(array), int(shift, long), given(dim, 1)), array)",
    );
    let boundary = format!("{declaration}, intent(in), optional :: boundary");
    let arguments = [array.clone(), shift.into(), boundary, DIM.into()];
    function("eoshift", &arguments, "call shift_off(r, array, shift, dim, boundary)");
    let arguments = [FORM.operand(element, "matrix"), list("order")];
    function("transpose", &arguments, "call permute(r, matrix, order)");

    for (verb, intent) in [("GET", "inout"), ("PUT", "in")] {
        let values = format!("{declaration}, intent({intent}), contiguous :: values(..)");
        let arguments = [array.clone(), values, list("start"), list("extents")];
        let body = format!("call move_section('{verb}', array, values, start, extents)");
        module.specific("subroutine", &format!("hpf_{}", verb.to_lowercase()), &arguments, &body);
    }
    let both = ["one", "other"].map(|it| format!("type(hpf_{name}), intent(inout) :: {it}"));
    module.specific("subroutine", "hpf_swap", &both, "call swap(one, other)");
}

/// A plain array is its own template, and is not distributed.
fn plain_inquiries(module: &mut Module, element: Element) {
    let Element { number, name, .. } = element;
    for (inquiry, array, outputs) in INQUIRIES {
        let mut arguments = vec![Form::Plain(0).operand(element, array)];
        arguments.extend(outputs.split(' ').map(|output| {
            let kind = match output {
                "axis_type(:)" => "character(*)",
                "dynamic" | "identity_map" => "logical",
                _ => "integer",
            };
            format!("{kind}, intent(out), optional :: {output}")
        }));
        let body = format!(
            "type(hpf_{name}) :: whole\ncall conclude(whole, view({array}, {number}))\n\
             call tell_{inquiry}(whole, {})",
            outputs.replace("(:)", "").replace(' ', ", ")
        );
        module.specific("subroutine", &format!("hpf_{inquiry}"), &arguments, &body);
    }
}

fn local_part(module: &mut Module, element: Element, rank: usize) {
    let Element { name, declaration, .. } = element;
    let arguments = [
        format!("type(hpf_{name}), intent(in) :: array"),
        format!("{declaration}, pointer, intent(out) :: part({})", colons(rank)),
    ];
    let bounds =
        Vec::from_iter((1..=rank).map(|it| format!("ends(1, {it}):ends(2, {it})"))).join(", ");
    let body = format!(
        "{declaration}, pointer, contiguous :: flat(:)\ntype(c_ptr) :: address\n\
         integer(long) :: ends(2, {rank})\nnullify(part)\n\
         address = checked(c_part_fortran(handle(array), {rank}, ends))\n\
         if (.not. c_associated(address)) return\n\
         call c_f_pointer(address, flat, [product(ends(2, :) - ends(1, :) + 1)])\npart({bounds}) => flat"
    );
    module.specific("subroutine", "hpf_local", &arguments, &body);
}

fn bits(module: &mut Module, element: Element) {
    for (number, name) in BIT_FUNCTIONS.into_iter().enumerate() {
        let body =
            format!("type(hpf_integer4) :: r\ncall conclude(r, c_bits({number}, handle(i)), i)");
        module.specific("function", name, &[FORM.operand(element, "i")], &body);
    }
    // Fortran has the other three for plain integers.
    let argument = format!("{}, intent(in) :: i", element.declaration);
    let body = "integer :: r\nr = c_bits_of(3, int(i, long), storage_size(i))";
    module.specific("elemental function", "ilen", &[argument], body);
}

fn reductions(module: &mut Module) {
    for case in cases().filter(|case| case.name != "copy") {
        let (number, array, result) = (case.number, case.array(), case.result);
        let mut arguments = vec![FORM.operand(case.element, array)];
        arguments.extend((!case.is_of_mask).then(|| FORM.flags("mask")));
        let mask = if case.is_of_mask { "" } else { ", mask" };
        let body = format!("{} :: r\ncall reduce(r, {number}, {array}{mask})", result.declaration);
        module.specific("function", case.name, &arguments, &body);
        arguments.insert(1, REQUIRED_DIM.into());
        let body = format!(
            "type(hpf_{}) :: r\ncall reduce_along(r, {number}, {array}, dim{mask})",
            result.name
        );
        module.specific("function", case.name, &arguments, &body);
    }
}
