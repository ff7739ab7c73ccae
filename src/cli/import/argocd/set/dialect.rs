//! An ApplicationSet's templates, in either syntax, as those of a set.

use std::collections::BTreeMap;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::cli::Result;
use crate::cli::import::fleet::Action;

/// What the generators give to the template.
#[derive(Default)]
pub struct Scope {
    /// Argo CD's variables, each with the expression that gives the same, or `None` if there is none.
    pub given: BTreeMap<String, Option<String>>,
    /// The elements of lists, with the keys that the set has.
    pub elements: Vec<Map<String, Value>>,
    /// Files can have any key.
    pub is_open: bool,
}

pub struct Dialect {
    pub scope: Scope,
    is_go: bool,
    /// A missing key is an error, as it is in a set.
    is_strict: bool,
    action: Regex,
    /// A string literal, or a chain of fields with the character before it.
    term: Regex,
    /// What has no equivalent.
    pub unknown: Vec<String>,
}

impl Dialect {
    pub fn new(is_go: bool, is_strict: bool) -> Result<Self> {
        let go = r#"(?s)\{\{((?:"(?:[^"\\]|\\.)*"|`[^`]*`|.)*?)\}\}"#;
        Ok(Self {
            scope: Scope::default(),
            is_go,
            is_strict,
            action: Regex::new(if is_go { go } else { r"(?s)\{\{(.*?)\}\}" })?,
            term: Regex::new(r#""(?:[^"\\]|\\.)*"|`[^`]*`|(^|[\s(|=,])\$?\.([A-Za-z_][\w.]*)"#)?,
            unknown: Vec::new(),
        })
    }

    pub fn is_go(&self) -> bool {
        self.is_go
    }

    /// `text` with each action translated, and replaced by what `put` makes of it.
    pub fn replace(&mut self, text: &str, mut put: impl FnMut(Action) -> String) -> String {
        let action = self.action.clone();
        action.replace_all(text, |found: &Captures| put(self.translate(&found[1]))).into_owned()
    }

    /// An expression that gives `text` with its actions filled in.
    pub fn expression(&mut self, text: &str) -> String {
        let action = self.action.clone();
        let mut literals = action.split(text).map(|literal| Value::from(literal).to_string());
        let mut parts: Vec<_> = literals.next().into_iter().collect();
        for (found, literal) in action.captures_iter(text).zip(literals) {
            let translated = self.translate(&found[1]).text;
            parts.extend([format!("({})", translated.trim_matches(['{', '}', '-', ' '])), literal]);
        }
        if parts.len() == 1 { parts.concat() } else { format!("(print {})", parts.join(" ")) }
    }

    /// The name of the variable that is all of `text`.
    pub fn variable<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.lone(text.trim().strip_prefix("{{")?.strip_suffix("}}")?)
    }

    fn lone<'t>(&self, inside: &'t str) -> Option<&'t str> {
        let name = if self.is_go { inside.trim().strip_prefix('.')? } else { inside.trim() };
        let is_name = |c: char| c.is_alphanumeric() || "._-/[]".contains(c);
        (name.starts_with(char::is_alphabetic) && name.chars().all(is_name)).then_some(name)
    }

    fn translate(&mut self, inside: &str) -> Action {
        let Some(name) = self.lone(inside) else {
            let body = if self.is_go { self.pipeline(inside) } else { literal(inside) };
            return Action { text: format!("{{{{{body}}}}}"), ..Action::default() };
        };
        let given = self.given(name);
        let is_text = given.is_some();
        let expression = given.unwrap_or_else(|| fields("", name));
        let pointer = expression.replace('.', "/");
        let at = |element: &Map<String, Value>| Value::from(element.clone()).pointer(&pointer).map(text_of);
        let values = Some(self.scope.elements.iter().filter_map(at).collect::<Vec<_>>()).filter(|all| !all.is_empty());
        let is_listed = self.scope.elements.iter().any(|element| element.contains_key(first_key(name)));
        // The older syntax leaves what it does not know as it is.
        if !self.is_go && !is_text && !is_listed && !self.scope.is_open {
            return Action { text: format!("{{{{{}}}}}", literal(inside)), values: None, is_text: true };
        }
        let bare = expression.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(&expression);
        Action { text: format!("{{{{ {bare} }}}}"), is_text: is_text && values.is_none(), values }
    }

    fn pipeline(&mut self, inside: &str) -> String {
        let words: Vec<_> = inside.split(|c: char| c.is_whitespace() || "(|)".contains(c)).collect();
        let own = words.iter().filter(|word| matches!(**word, "normalize" | "slugify"));
        self.unknown.extend(own.map(|function| format!("the function {function}")));
        let tests = words.iter().any(|word| matches!(*word, "default" | "if" | "with" | "or" | "empty" | "coalesce"));
        let term = self.term.clone();
        let replaced = term.replace_all(inside, |found: &Captures| {
            let (Some(before), Some(name)) = (found.get(1), found.get(2)) else { return found[0].to_owned() };
            match self.given(name.as_str()) {
                Some(expression) => format!("{}{expression}", before.as_str()),
                None if tests && !self.is_strict => {
                    format!("{}(dig {} \"\" .)", before.as_str(), quoted(name.as_str()))
                }
                None => found[0].to_owned(),
            }
        });
        replaced.into_owned()
    }

    /// The expression for one of Argo CD's own variables, or for a field of one.
    fn given(&mut self, name: &str) -> Option<String> {
        let rest =
            |known: &str| name.strip_prefix(known).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let (known, expression) = self.scope.given.iter().rfind(|(known, _)| rest(known).is_some())?;
        let rest = rest(known)?;
        let Some(expression) = expression.clone() else {
            self.unknown.push(format!("the variable {name}"));
            return Some(fields("", name));
        };
        Some(match (rest.strip_prefix('.'), rest.strip_prefix('[')) {
            // A label's key has dots of its own.
            (Some(key), _) if known.starts_with("metadata.") => format!("(index {expression} {})", Value::from(key)),
            (Some(keys), _) => fields(&expression, keys),
            (_, Some(index)) => format!("(index (splitList \"/\" {expression}) {})", index.trim_end_matches(']')),
            (None, None) => expression,
        })
    }
}

/// The inside of an action that prints the action `inside` as text.
fn literal(inside: &str) -> String {
    format!(" {} ", Value::from(format!("{{{{{inside}}}}}")))
}

fn first_key(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The expression for the dotted `keys` of `base`, which is empty for the element itself.
fn fields(base: &str, keys: &str) -> String {
    let is_word =
        |key: &str| key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_');
    match keys.split('.').all(is_word) {
        true => format!("{base}.{keys}"),
        false => format!("(index {} {})", if base.is_empty() { "." } else { base }, quoted(keys)),
    }
}

/// The keys as arguments. The older syntax names an item of a list by its number.
fn quoted(keys: &str) -> String {
    let argument = |key: &str| key.parse::<u32>().map_or_else(|_| Value::from(key), Value::from).to_string();
    keys.split('.').map(argument).collect::<Vec<_>>().join(" ")
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
