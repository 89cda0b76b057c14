use std::io;
use std::path::{Path, PathBuf};

use crate::report::{reason, shown};

/// Why a transfer could not start or go on. What fails on one host is in the report instead.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {}: {}", shown(path), reason(cause))]
    Read { path: PathBuf, cause: io::Error },

    #[error("cannot write to {}: {}", shown(path), reason(cause))]
    Write { path: PathBuf, cause: io::Error },

    #[error(
        "{} and {} have the same name, so one would replace the other\n  copy them one at a time",
        shown(.0),
        shown(.1)
    )]
    SameName(PathBuf, PathBuf),

    #[error(transparent)]
    Tree(#[from] muster_tree::Error),

    #[error(transparent)]
    System(#[from] io::Error),

    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }

    pub(crate) fn from_text(text: impl ToString) -> Self {
        Self::Failed(text.to_string())
    }
}
