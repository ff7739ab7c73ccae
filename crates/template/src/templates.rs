//! A set of named templates.

use std::rc::Rc;

use foldhash::HashMap;

use crate::syntax::tree::Template;
use crate::{Result, Signature, Str, syntax};

pub struct Templates {
    pub(crate) functions: &'static [Signature],
    named: HashMap<Str, Rc<Template>>,
}

impl Templates {
    /// `functions` are the host's own. One with the name of a built-in function replaces it.
    pub fn new(functions: &'static [Signature]) -> Self {
        Self { functions, named: HashMap::default() }
    }

    /// Adds the text as the template `name`, and each that it defines. A later definition replaces an earlier one,
    /// unless it is blank.
    pub fn parse(&mut self, name: &str, text: &[u8]) -> Result<()> {
        self.parse_shared(name, text.into())
    }

    /// Likewise, without a copy of the text.
    pub fn parse_shared(&mut self, name: &str, text: Str) -> Result<()> {
        let parsed = syntax::parse(name, text, self.functions)?;
        for (name, template) in parsed.defined.into_iter().chain([(name.into(), parsed.main)]) {
            if !(self.named.contains_key(&name) && template.is_blank()) {
                self.named.insert(name, template);
            }
        }
        Ok(())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name.as_bytes()).is_some()
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Rc<Template>> {
        self.named.get(name)
    }
}
