//! Executing templates.

use crate::{Error, Host, Limits, Result, Str, Templates, Value};

/// What `.key` gives when the map has no such key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingKey {
    /// Nil, which prints as `<no value>`; Helm removes that text from its output.
    Zero,
    Error,
}

/// One render. When it is dropped, maps that templates made to contain themselves are taken apart.
pub struct Run<'a> {
    _host: &'a dyn Host,
}

impl<'a> Run<'a> {
    pub fn new(_templates: &'a Templates, host: &'a dyn Host, _limits: Limits, _missing: MissingKey) -> Self {
        Self { _host: host }
    }

    /// The output of a template. It counts against the limit on output.
    pub fn render(&mut self, name: &str, dot: &Value) -> Result<Vec<u8>> {
        self.include(name.as_bytes(), dot).map(|text| text.to_vec())
    }

    /// The output of a template, for a host's function such as `include`.
    pub fn include(&mut self, name: &[u8], dot: &Value) -> Result<Str> {
        self.evaluate(&name.into(), dot)
    }

    /// The output of text that is parsed now, for a host's function such as `tpl`. What the text defines is visible
    /// only while it runs. The same text is parsed only once.
    pub fn evaluate(&mut self, _text: &Str, _dot: &Value) -> Result<Str> {
        Err(Error::new("templates cannot be executed yet"))
    }

    /// Counts work that a host's function did.
    pub fn spend(&mut self, _steps: usize) -> Result<()> {
        Ok(())
    }
}
