//! Which functions are built.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use crate::Function;

/// The Rust functions that do the C functions' work. A C function is built exactly when its body
/// exists, so there is no list to keep in step.
pub struct Bodies {
    modules: BTreeMap<String, String>,
}

impl Bodies {
    /// Finds every `pub fn` at the top level of the files in `folder`.
    pub fn find(folder: &Path) -> io::Result<Self> {
        let mut modules = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(module) = name.strip_suffix(".rs") else { continue };
            for line in fs::read_to_string(&path)?.lines() {
                let signature = line.strip_prefix("pub fn ");
                if let Some((name, _)) = signature.and_then(|text| text.split_once('(')) {
                    modules.insert(name.to_owned(), module.to_owned());
                }
            }
        }
        Ok(Self { modules })
    }

    /// The path of `function`'s body within the folder, such as `send::isend`.
    pub fn path_of(&self, function: &Function) -> Option<String> {
        self.modules.get(&function.body).map(|module| format!("{module}::{}", function.body))
    }

    /// Whether `function` works.
    pub fn is_built(&self, function: &Function) -> bool {
        function.is_cast || self.modules.contains_key(&function.body)
    }
}
