//! What a set decides: its elements, the sync of each, which syncs must stay, and whose turn it is.

mod elements;
mod paths;
mod removals;
mod steps;
mod template;

pub use elements::{Element, Origin, Part, product};
pub use paths::{directories, files};
pub use removals::Removals;
pub use steps::{Standing, Steps, Turn};
pub use template::{Child, Generated, Unmade, generate};
