//! What a batch job asks for, and how it stands. Every front end makes a [`Submission`], and every
//! queue answers with [`TaskView`]s.
//!
//! A *job* is what is submitted. It has *steps*, or is an array of one step. A *task* is one step or
//! one element, and is what is queued and run. These types are stored, so a field may be added but
//! never renamed.

#![forbid(unsafe_code)]

mod dependency;
mod payload;
mod plan;
mod request;
mod requirement;
mod slurm_scripts;
mod text;
mod view;

pub use dependency::{Comparison, Dependency, NOT_RUN, Outcome, REMOVED};
pub use payload::{Command, Payload, ProcessLimit, Staging, Submission};
pub use plan::{Array, Hold, Layout, Notification, Plan, Step, TimeLimit};
pub use request::{Change, Explanation, Filter};
pub use requirement::{Attribute, Requirement, Traits, Value};
pub use slurm_scripts::{SLURM_VARIABLES, is_for_slurm, unmet_slurm_word};
pub use text::Text;
pub use view::{Rejection, TaskId, TaskState, TaskView};
