//! The scans, scatters and sorts, which have the same arguments for both forms of array.

use crate::module::Module;
use crate::table::{Case, ELEMENTS, Element, INTEGER, INTEGERS, LOGICAL, ORDERED, SORTS, cases};

pub const DIM: &str = "integer, intent(in), optional :: dim";
pub const REQUIRED_DIM: &str = "integer, intent(in) :: dim";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Distributed,
    /// A Fortran array of this rank.
    Plain(usize),
}

impl Form {
    /// The argument whose shape the result has.
    pub fn model(self, element: Element, name: &str) -> String {
        match self {
            Form::Distributed => self.operand(element, name),
            Form::Plain(rank) => {
                format!(
                    "{}, intent(in), contiguous :: {name}({})",
                    element.declaration,
                    colons(rank)
                )
            }
        }
    }

    /// Any other array. The library checks its shape, so one specific serves every rank.
    pub fn operand(self, element: Element, name: &str) -> String {
        match self {
            Form::Distributed => format!("type(hpf_{}), intent(in) :: {name}", element.name),
            _ => format!("{}, intent(in), contiguous :: {name}(..)", element.declaration),
        }
    }

    pub fn flags(self, name: &str) -> String {
        optional(self.operand(LOGICAL, name))
    }

    /// Declares the result, and has `helper` compute it from an array of `element`.
    fn body(self, helper: &str, element: Element, result: Element, passed: &str) -> String {
        let Element { number, name, declaration } = result;
        match self {
            Form::Distributed => {
                format!("type(hpf_{name}) :: r\ncall {helper}_distributed(r, {passed})")
            }
            // Given its extents, it would take several times as long to compile.
            Form::Plain(rank) => format!(
                "{declaration}, allocatable :: r({})\n\
                 call take_{name}_{rank}(r, {helper}_plain({}, {number}, {passed}))",
                colons(rank),
                element.number
            ),
        }
    }

    fn rank(self) -> usize {
        if let Form::Plain(rank) = self { rank } else { 7 }
    }
}

pub fn colons(rank: usize) -> String {
    vec![":"; rank].join(",")
}

fn optional(declaration: String) -> String {
    declaration.replace(" ::", ", optional ::")
}

/// Several, so that they compile side by side, and a program links only those that it calls.
pub fn plain_modules() -> impl Iterator<Item = Module> {
    (1..=7).map(|rank| {
        let mut module = Module::new(&format!("rank_{rank}"), &["calls"]);
        ELEMENTS.iter().for_each(|&element| taker(&mut module, element, rank));
        // For grades without DIM.
        if rank != 2 {
            taker(&mut module, INTEGER, 2);
        }
        add(&mut module, Form::Plain(rank));
        module
    })
}

/// Turns a handle into a Fortran array.
fn taker(module: &mut Module, element: Element, rank: usize) {
    let arguments = [
        format!("{}, allocatable, intent(inout) :: r({})", element.declaration, colons(rank)),
        "type(c_ptr), intent(in) :: handle".into(),
    ];
    let extents = Vec::from_iter((1..=rank).map(|dim| format!("n({dim})"))).join(", ");
    let body = format!(
        "integer(long) :: n(7)\nn = extents_of(handle)\nallocate(r({extents}))\n\
         call deliver(r, handle)"
    );
    module.procedure("subroutine", &format!("take_{}_{rank}", element.name), &arguments, &body);
}

pub fn add(module: &mut Module, form: Form) {
    for case in cases() {
        scans(module, form, case);
        let bases = if case.name == "count" { INTEGERS } else { &[case.element] };
        bases.iter().for_each(|&base| scatter(module, form, case, base));
    }
    ORDERED.iter().for_each(|&element| sorts(module, form, element));
}

fn scans(module: &mut Module, form: Form, case: Case) {
    let (array, is_copy) = (case.array(), case.name == "copy");
    let mut arguments = vec![form.model(case.element, array), DIM.into()];
    let mut passed = format!("{array}, dim, segment=segment");
    if !is_copy && !case.is_of_mask {
        arguments.push(form.flags("mask"));
        passed += ", mask=mask";
    }
    arguments.push(form.flags("segment"));
    if !is_copy {
        arguments.push("logical, intent(in), optional :: exclusive".into());
        passed += ", exclusive=exclusive";
    }
    for (ending, is_suffix) in [("prefix", false), ("suffix", true)] {
        let passed = format!("{}, .{is_suffix}., {passed}", case.number);
        let body = form.body("scan", case.element, case.result, &passed);
        module.specific("function", &format!("{}_{ending}", case.name), &arguments, &body);
    }
}

fn scatter(module: &mut Module, form: Form, case: Case, base: Element) {
    let mut arguments = vec![form.operand(case.element, case.array()), form.model(base, "base")];
    let mut passed = format!("{}, {}, base", case.number, case.array());
    for dim in 1..=form.rank() {
        let name = format!("indx{dim}");
        let of_any_type = format!("class(hpf_array), intent(in) :: {name}");
        arguments.push(match form {
            Form::Plain(_) => form.operand(INTEGER, &name),
            Form::Distributed if dim == 1 => of_any_type,
            Form::Distributed => optional(of_any_type),
        });
        passed += &format!(", {name}");
    }
    if !case.is_of_mask {
        arguments.push(form.flags("mask"));
        passed += ", mask=mask";
    }
    let body = form.body("scatter", case.element, base, &passed);
    let generic = format!("{}_scatter", case.name);
    module.specific("function", &generic, &arguments, &body);
}

fn sorts(module: &mut Module, form: Form, element: Element) {
    let array = form.model(element, "array");
    for (which, name) in SORTS.into_iter().enumerate() {
        let is_grade = name.starts_with("grade");
        let result = if is_grade { INTEGER } else { element };
        let mut dim = DIM;
        if is_grade && form != Form::Distributed {
            // Without DIM the result has another rank.
            let body = Form::Plain(2).body("sort", element, result, &format!("{which}, array"));
            module.specific("function", name, std::slice::from_ref(&array), &body);
            dim = REQUIRED_DIM;
        }
        let body = form.body("sort", element, result, &format!("{which}, array, dim"));
        module.specific("function", name, &[array.clone(), dim.into()], &body);
    }
}
