//! Collects specific procedures under their generic names.

use std::collections::BTreeMap;

/// A line may have 132 characters.
const FOLD_AT: usize = 100;

pub struct Module {
    pub name: String,
    uses: &'static [&'static str],
    pub declarations: String,
    generics: BTreeMap<String, Vec<String>>,
    procedures: String,
}

impl Module {
    /// Names are without `hpf_library_`.
    pub fn new(name: &str, uses: &'static [&'static str]) -> Module {
        let (declarations, generics, procedures) = Default::default();
        Module { name: format!("hpf_library_{name}"), uses, declarations, generics, procedures }
    }

    /// `kind` is such as `function`, whose result is `r`. Each argument is given as its declaration.
    pub fn procedure(&mut self, kind: &str, name: &str, arguments: &[String], body: &str) {
        let names = arguments.iter().filter_map(|it| it.split_once(":: ")?.1.split('(').next());
        let result = if kind.ends_with("function") { " result(r)" } else { "" };
        let (names, arguments) = (Vec::from_iter(names).join(", "), arguments.join("\n"));
        self.procedures += &format!("{kind} {name}({names}){result}\n{arguments}\n{body}\nend\n");
    }

    pub fn specific(&mut self, kind: &str, generic: &str, arguments: &[String], body: &str) {
        let name = format!("{generic}_{}", self.generics.get(generic).map_or(0, Vec::len));
        self.procedure(kind, &name, arguments, body);
        self.extend(generic, &name);
    }

    pub fn extend(&mut self, generic: &str, specific: &str) {
        self.generics.entry(generic.into()).or_default().push(specific.into());
    }

    pub fn text(&self) -> String {
        let Module { name, declarations, procedures, .. } = self;
        let uses = String::from_iter(self.uses.iter().map(|it| format!("use hpf_library_{it}\n")));
        let generics = String::from_iter(self.generics.iter().map(|(generic, specifics)| {
            let list = specifics.join(", ");
            format!("public :: {generic}\ninterface {generic}\nprocedure {list}\nend interface\n")
        }));
        let text = format!(
            "module {name}\n{uses}implicit none\nprivate\n{declarations}{generics}\
             contains\n{procedures}end module\n"
        );
        text.lines().map(folded).collect()
    }
}

fn folded(line: &str) -> String {
    match line.get(..FOLD_AT).and_then(|start| start.rfind(' ')) {
        Some(at) => format!("{} &\n{}", &line[..at], folded(&line[at + 1..])),
        None => format!("{line}\n"),
    }
}
