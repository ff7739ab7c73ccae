//! What is done to one object: writing it, dry-running that, and checking it for drift.

mod inspect;
mod mismatch;
mod overwrite;
mod preflight;
mod problem;
mod refusal;
mod rights;
mod write;
mod writer;

pub use inspect::Finding;
pub use preflight::Preflight;
pub use problem::{Problem, explain};
pub use rights::binding_advice;
pub use writer::{Mode, Task, Writer, Written};
