//! Paths, words and scripts, which need not be UTF-8, and may hold what only the queue will know.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

use crate::TaskId;

/// Any bytes. In JSON they are a string if they can be.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Form", into = "Form")]
pub struct Text(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Form {
    Plain(String),
    Raw(Vec<u8>),
}

impl Text {
    /// Stands for the job's number. No path or word can hold a zero byte, so no user's text looks like it.
    pub const JOB: &str = "\0j";
    /// Stands for an array element's index.
    pub const INDEX: &str = "\0a";

    /// With `task`'s numbers in the place of the marks.
    pub fn filled(&self, task: TaskId) -> OsString {
        let mut parts = self.0.split(|&byte| byte == 0);
        let mut filled = parts.next().unwrap_or_default().to_vec();
        for (mark, rest) in parts.filter_map(<[u8]>::split_first) {
            let number = if *mark == b'j' { task.job } else { task.index.unwrap_or(0).into() };
            filled.extend(number.to_string().bytes().chain(rest.iter().copied()));
        }
        OsString::from_vec(filled)
    }

    /// As it is.
    pub fn as_os_str(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }
}

impl<Source: AsRef<OsStr> + ?Sized> From<&Source> for Text {
    fn from(source: &Source) -> Text {
        Text(source.as_ref().as_bytes().to_vec())
    }
}

impl From<Form> for Text {
    fn from(form: Form) -> Text {
        Text(match form {
            Form::Plain(text) => text.into_bytes(),
            Form::Raw(bytes) => bytes,
        })
    }
}

impl From<Text> for Form {
    fn from(text: Text) -> Form {
        String::from_utf8(text.0).map_or_else(|error| Form::Raw(error.into_bytes()), Form::Plain)
    }
}
