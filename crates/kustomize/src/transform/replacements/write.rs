//! Puts a replacement's value into the fields of one object, or into the JSON or YAML that one of its strings holds.

use super::Options;
use crate::edit::{self, Links};
use crate::error::fail;
use crate::limits::Budget;
use crate::path::{self, Address, Step};
use crate::{Error, Result};
use yaml::{Embedded, JsonStyle, Node, Scalar};

/// The value to copy.
pub struct Value {
    pub node: Node,
    /// The object and the field of a source that is used whole. kustomize reads it anew for each field that it sets,
    /// so a replacement that changes its own source goes on with the new value.
    pub home: Option<(usize, Address)>,
}

pub struct Writer<'a> {
    value: &'a mut Value,
    /// Of the object that is written to.
    position: usize,
    options: &'a Options,
    budget: &'a mut Budget,
    links: Links,
    /// What went wrong in a string, where kustomize says nothing. It follows the field's path in a warning.
    pub mishap: Option<&'static str>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(value: &'a mut Value, position: usize, options: &'a Options, budget: &'a mut Budget) -> Self {
        Self { value, position, options, budget, links: Links::default(), mishap: None }
    }

    pub fn write(&mut self, object: &mut Node, steps: &[Step]) -> Result<()> {
        let (address, _, inside) = path::descend(object, steps);
        let holder = path::at_mut(object, &address).and_then(Node::as_scalar_mut).filter(|_| !inside.is_empty());
        if !holder.map_or(Ok(false), |holder| self.write_inside(holder, inside))? {
            let split = Some(self.options).filter(|options| !options.delimiter.is_empty());
            for address in self.find(object, steps)? {
                self.reread(object)?;
                self.set(object, &address, split)?;
                // A source that was part of what has been overwritten no longer changes.
                self.value.home.take_if(|(position, home)| {
                    *position == self.position && home.len() > address.len() && home.starts_with(&address)
                });
            }
        }
        self.reread(object)?;
        std::mem::take(&mut self.links).settle(object);
        Ok(())
    }

    fn reread(&mut self, object: &Node) -> Result<()> {
        let home = self.value.home.as_ref().filter(|(position, _)| *position == self.position);
        if let Some(source) = home.and_then(|(_, address)| path::at(object, address)) {
            self.budget.spend_on_value(source.weight())?;
            self.value.node.clone_from(source);
            self.value.node.for_each_scalar(&mut |scalar| self.links.catch_up(scalar));
        }
        Ok(())
    }

    fn find(&self, root: &mut Node, steps: &[Step]) -> Result<impl Iterator<Item = Address> + use<>> {
        let found = path::find(root, steps, self.options.create.then_some(&self.value.node))?;
        if found.is_empty() {
            fail!("there is no such field; set `options.create` to add it");
        }
        Ok(found.into_iter().flatten())
    }

    fn set(&mut self, root: &mut Node, address: &[usize], split: Option<&Options>) -> Result<()> {
        let Some(field) = path::at_mut(root, address) else { return Ok(()) };
        let value = &self.value.node;
        if split.is_none() && field.as_scalar().is_none() {
            *field = self.budget.copy(value, address.len())?;
            return Ok(());
        }
        // A scalar keeps its type and its quoting, and takes only the text.
        let field = edit::scalar_mut(field).map_err(|error| error.about("delimiter"))?;
        self.links.update(field, |field| {
            field.text =
                split.map_or_else(|| value.text().into(), |options| spliced(&field.text, value.text(), options).into());
        });
        self.budget.spend_on_value(field.text.len())
    }

    /// Goes on into JSON or YAML that a string holds. False if it holds neither.
    fn write_inside(&mut self, holder: &mut Scalar, steps: &[Step]) -> Result<bool> {
        let json = holder.text.trim_start().starts_with(['{', '[']);
        let written = if json { self.write_json(&holder.text, steps) } else { self.write_yaml(&holder.text, steps) };
        let Some(text) = written? else {
            let invalid = |error| Error::new(format!("the string there holds no valid YAML or JSON ({error})"));
            return yaml::parse_first(holder.text.as_bytes(), 1).map(|_| false).map_err(invalid);
        };
        self.budget.spend_on_value(text.len())?;
        self.links.update(holder, |holder| holder.text = text.into());
        Ok(true)
    }

    fn write_json(&mut self, text: &str, steps: &[Step]) -> Result<Option<String>> {
        let Ok(Some(mut document)) = yaml::parse_first(text.as_bytes(), 1) else { return Ok(None) };
        self.budget.spend_on_value(document.weight())?;
        self.find(&mut document, steps)?.try_for_each(|address| self.set(&mut document, &address, None))?;
        let style = if text.contains('\n') && text.contains("  ") { JsonStyle::GoIndented } else { JsonStyle::Go };
        // kustomize gives up silently if the value does not fit the field's type.
        let written = document.to_json_text(style);
        if written.is_err() {
            self.mishap = Some("is not replaced, as the value is not of that field's type");
        }
        Ok(Some(written.unwrap_or_else(|_| text.to_owned())))
    }

    fn write_yaml(&mut self, text: &str, steps: &[Step]) -> Result<Option<String>> {
        let Some(mut document) = Embedded::parse(text) else { return Ok(None) };
        self.budget.spend_on_value(document.root.weight())?;
        let documents = text.contains("\n---").then(|| yaml::parse(text.as_bytes()).ok()).flatten();
        if documents.iter().flatten().skip(1).any(|later| !later.is_null()) {
            self.mishap = Some("is in a string with several YAML documents, and all but the first are lost");
        }
        let (address, _, rest) = path::descend(&document.root, steps);
        if !rest.is_empty() && document.is_alias(&address) {
            fail!("the path leads through an alias (`*`); give the path of its anchor (`&`)");
        }
        for address in self.find(&mut document.root, steps)? {
            if path::at(&document.root, &address).is_some_and(|field| field.as_scalar().is_none()) {
                document.forget(&address);
            }
            self.set(&mut document.root, &address, None)?;
        }
        Ok(Some(document.to_source().trim().to_owned()))
    }
}

/// `text` with one of its parts replaced. An index out of range adds a part at that end.
fn spliced(text: &str, value: &str, Options { delimiter, index, .. }: &Options) -> String {
    let mut parts: Vec<&str> = text.split(delimiter.as_str()).collect();
    match usize::try_from(*index).map(|index| parts.get_mut(index)) {
        Ok(Some(part)) => *part = value,
        Ok(None) => parts.push(value),
        Err(_) => parts.insert(0, value),
    }
    parts.join(delimiter)
}
