//! What is done to one object: writing it, dry-running that, and checking it for drift.

mod inspect;
mod preflight;
mod problem;
mod write;

pub use inspect::Finding;
pub use preflight::Commit;
pub use problem::{Problem, binding_advice, explain};
pub use write::{Mode, Task, Writer, Written};
