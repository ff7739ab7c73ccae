//! A set of named templates.

use crate::{Error, Result, Signature};

pub struct Templates {}

impl Templates {
    /// `functions` are the host's own. One with the name of a built-in function replaces it.
    pub fn new(_functions: &'static [Signature]) -> Self {
        Self {}
    }

    /// Adds the text as the template `name`, and each that it defines. A later definition replaces an earlier one,
    /// unless it is blank.
    pub fn parse(&mut self, _name: &str, _text: &[u8]) -> Result<()> {
        Err(Error::new("templates cannot be parsed yet"))
    }

    pub fn contains(&self, _name: &str) -> bool {
        false
    }
}
