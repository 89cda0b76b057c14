//! The batch scheduler over a floor of equal slots, and the traces that it replays.

mod cost;
mod order;
mod site;
mod starvation;
mod traces;
