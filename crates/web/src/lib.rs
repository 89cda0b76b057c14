//! The browser pages, the server that hands them out, and their JSON routes.
//!
//! The pages are plain JavaScript under `pages/`, which the binary carries as it is.
#![forbid(unsafe_code)]

mod dashboard;
mod exchange;
mod page;
mod server;
mod single_file;
mod viewer;

pub use dashboard::DASHBOARD;
pub use exchange::{Answer, Refusal, Request, Response};
pub use page::Page;
pub use server::Server;
pub use single_file::{MAX_PAGE_BYTES, SingleFile};
pub use viewer::{PAGE as VIEWER, Viewer};
