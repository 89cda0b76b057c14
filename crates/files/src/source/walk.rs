//! Goes through items depth first, holding only the names in the folders that it is inside.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::item::{Item, sorted_names};
use crate::protocol::MAX_DEPTH;
use crate::report::Tally;
use crate::temporary::Token;

pub enum Entry {
    /// A folder's entries follow, up to a `Leave`.
    Folder(Item),
    /// A folder in an item's name. A `Leave` ends it too.
    Way(OsString),
    Leave,
    File(Item),
    Link(Item),
    /// A device, a socket or a named pipe.
    Special(PathBuf),
    Unreadable(PathBuf, io::Error),
}

type Filter = Rc<dyn Fn(&Path, &Metadata) -> bool>;

#[derive(Clone)]
pub struct Walk {
    /// What is still to come, last first.
    steps: Vec<Step>,
    depth: usize,
    wanted: Filter,
}

#[derive(Clone)]
enum Step {
    Item(Box<Item>),
    Names(PathBuf, std::vec::IntoIter<PathBuf>),
    Leave,
}

impl Walk {
    pub fn new(items: Vec<Item>) -> Self {
        let steps = items.into_iter().rev().map(|item| Step::Item(Box::new(item))).collect();
        Self { steps, depth: 0, wanted: Rc::new(|_, _| true) }
    }

    /// Leaves out what is not `wanted`, and all beneath it.
    pub fn only(self, wanted: impl Fn(&Path, &Metadata) -> bool + 'static) -> Self {
        let before = self.wanted;
        let wanted =
            move |path: &Path, found: &Metadata| before(path, found) && wanted(path, found);
        Self { wanted: Rc::new(wanted), ..self }
    }

    /// How much there is.
    pub fn total(self) -> Tally {
        self.measure(drop)
    }

    /// How much there is, and the folders that `token` marks.
    pub fn survey(self, token: Token) -> (Tally, Vec<(PathBuf, usize)>) {
        let mut marked = Vec::new();
        let check = |folder: PathBuf| marked.extend(token.mark_on(&folder).map(|by| (folder, by)));
        (self.measure(check), marked)
    }

    fn measure(self, mut on_folder: impl FnMut(PathBuf)) -> Tally {
        let mut total = Tally::default();
        for entry in self {
            match entry {
                Entry::File(file) => total.add_file(file.metadata.len()),
                Entry::Link(_) => total.add_file(0),
                Entry::Folder(folder) => on_folder(folder.path),
                _ => {}
            }
        }
        total
    }

    fn visit(&mut self, mut item: Item) -> Entry {
        let mut parts = item.name.iter();
        if let (Some(first), rest) = (parts.next(), parts.as_path())
            && !rest.as_os_str().is_empty()
        {
            let first = first.to_owned();
            item.name = rest.to_owned();
            self.descend(Step::Item(Box::new(item)));
            return Entry::Way(first);
        }
        match item.metadata.file_type() {
            kind if kind.is_file() => Entry::File(item),
            kind if kind.is_symlink() => Entry::Link(item),
            kind if !kind.is_dir() => Entry::Special(item.path),
            _ if self.depth >= MAX_DEPTH => {
                let problem = format!("folders are nested more than {MAX_DEPTH} deep");
                Entry::Unreadable(item.path, io::Error::other(problem))
            }
            _ => match sorted_names(&item.path) {
                Ok(names) => {
                    self.descend(Step::Names(item.path.clone(), names.into_iter()));
                    Entry::Folder(item)
                }
                Err(error) => Entry::Unreadable(item.path, error),
            },
        }
    }

    fn descend(&mut self, contents: Step) {
        self.steps.extend([Step::Leave, contents]);
        self.depth += 1;
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let item = match self.steps.pop()? {
                Step::Leave => {
                    self.depth -= 1;
                    return Some(Entry::Leave);
                }
                Step::Item(item) => *item,
                Step::Names(folder, mut names) => {
                    let Some(name) = names.next() else { continue };
                    let path = folder.join(&name);
                    self.steps.push(Step::Names(folder, names));
                    match fs::symlink_metadata(&path) {
                        Ok(metadata) => Item { path, name, metadata },
                        Err(error) => return Some(Entry::Unreadable(path, error)),
                    }
                }
            };
            if (self.wanted)(&item.path, &item.metadata) {
                return Some(self.visit(item));
            }
        }
    }
}
