//! A host's side of the examination.

use std::time::{SystemTime, UNIX_EPOCH};

use muster_tree::Link;
use serde::{Deserialize, Serialize};

use crate::Vitals;
use crate::folders::Marks;
use crate::reach::{Door, call_all, open_door};

/// What the controller asks. Each has one answer, of the type that it names.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// [`Vitals`].
    Vitals,
    /// [`Sharing`](crate::Sharing).
    Look(Marks),
    /// The [`microseconds`] of the host's clock.
    Time,
    /// A [`Door`], or a sentence that says why there is none.
    Listen { network: String, ports: String },
    /// A [`Call`](crate::Call) for each of the named doors, from the host that has the first.
    Call(Door, Vec<(String, Door)>),
}

/// Answers the controller's questions until it has gone.
pub fn serve(link: &mut Link) -> Result<(), muster_wire::Error> {
    while let Ok(question) = link.receive() {
        match question {
            Question::Vitals => link.send(&Vitals::measure()),
            Question::Look(marks) => link.send(&marks.look()),
            Question::Time => link.send(&microseconds()),
            Question::Listen { network, ports } => {
                link.send(&open_door(&network, &ports).map_err(|error| error.to_string()))
            }
            Question::Call(own, doors) => link.send(&call_all(&own, &doors)),
        }?;
    }
    Ok(())
}

/// The time of day, counted from 1970.
pub fn microseconds() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as i64)
}
