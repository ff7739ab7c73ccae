//! Text to trees.

mod lex;
pub mod literal;
mod parse;
mod pipeline;
pub mod tree;

pub use parse::{Parsed, parse};
