//! Go's `text/template` with the Sprig functions and Helm's conversions, as a library without I/O.
//!
//! Parse text into [`Templates`], then execute them with a [`Run`]. The [`Host`] adds functions of its own and
//! answers for everything that is random or depends on the clock.

pub mod convert;
mod error;
mod exec;
mod format;
mod functions;
mod host;
mod limits;
mod syntax;
mod templates;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod value;

pub use error::{Error, ErrorKind, Place, Result};
pub use exec::{MissingKey, Run};
pub use functions::function_signatures;
pub use host::{Host, Made, Param, Request, Signature};
pub use limits::{Limits, spend};
pub use templates::Templates;
pub use value::{Element, List, Map, Object, Str, Type, Value};
