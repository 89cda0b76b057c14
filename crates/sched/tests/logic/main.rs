//! A desk and a ledger, one behaviour at a time.

mod access;
mod books;
mod ledger;
mod limits;
mod placement;
mod pool;
mod queue;
mod waiting;
