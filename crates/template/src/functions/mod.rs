//! The functions of `text/template`, Sprig and Helm. Each file has a table of those that it implements.

mod case;
mod compare;
mod crypto;
mod dates;
mod decimal;
mod encoding;
mod lists;
mod logic;
mod maps;
mod numbers;
mod paths;
mod random;
mod regex;
mod semver;
mod strings;
mod url;

use std::ops::Deref;
use std::sync::LazyLock;

use foldhash::HashMap;

pub use self::crypto::stand_in;
pub use self::regex::Regexes;
use crate::syntax::tree::{Source, Span};
use crate::{Error, Map, Param, Result, Run, Signature, Value};

const TABLES: [&[Function]; 16] = [
    case::TABLE,
    compare::TABLE,
    crypto::TABLE,
    crypto::certificates::TABLE,
    dates::TABLE,
    encoding::TABLE,
    lists::TABLE,
    logic::TABLE,
    maps::TABLE,
    numbers::TABLE,
    paths::TABLE,
    random::TABLE,
    regex::TABLE,
    semver::TABLE,
    strings::TABLE,
    url::TABLE,
];

#[derive(Clone, Copy)]
pub struct Function {
    pub signature: Signature,
    aliases: &'static [&'static str],
    pub body: Body,
}

#[derive(Clone, Copy)]
pub enum Body {
    Pure(fn(Args) -> Result<Value>),
    /// Needs the host, or something that the run keeps.
    Stateful(fn(&mut Run, Args) -> Result<Value>),
    /// Gives the first argument whose truth is this, or else the last.
    StopAt(bool),
}

const fn function(name: &'static str, params: &'static [Param], body: Body) -> Function {
    Function { signature: Signature { name, params, rest: None }, aliases: &[], body }
}

const fn pure(name: &'static str, params: &'static [Param], body: fn(Args) -> Result<Value>) -> Function {
    function(name, params, Body::Pure(body))
}

const fn stateful(name: &'static str, params: &'static [Param], body: fn(&mut Run, Args) -> Result<Value>) -> Function {
    function(name, params, Body::Stateful(body))
}

impl Function {
    /// Takes any number of further arguments.
    const fn rest(mut self, param: Param) -> Self {
        self.signature.rest = Some(param);
        self
    }

    /// Other names for it. Most `must…` functions are such, because a panic stops a template just as an error does.
    const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }
}

fn named() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let names = |function: &'static Function| function.aliases.iter().chain([&function.signature.name]);
    TABLES.into_iter().flatten().flat_map(move |function| names(function).map(move |name| (*name, function)))
}

pub fn find(name: &[u8]) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&[u8], &Function>> =
        LazyLock::new(|| named().map(|(name, function)| (name.as_bytes(), function)).collect());
    BY_NAME.get(name).copied()
}

/// Every function that templates can call without a host.
pub fn function_signatures() -> impl Iterator<Item = Signature> {
    named().map(|(name, function)| Signature { name, ..function.signature })
}

/// The arguments of a call. Their number and types fit the function's signature.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub values: &'a [Value],
    pub function: &'static str,
    pub source: &'a Source,
    pub span: Span,
}

impl Deref for Args<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.values
    }
}

impl<'a> Args<'a> {
    fn text(self, position: usize) -> &'a [u8] {
        self.values[position].as_string().map_or(&[], |text| text)
    }

    /// For a function to which bytes that are not UTF-8 mean nothing.
    fn utf8(self, position: usize) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.text(position))
    }

    fn int(self, position: usize) -> i64 {
        self.values[position].as_integer().unwrap_or(0) as i64
    }

    /// An integer that must not be negative.
    fn count(self, position: usize) -> Result<usize> {
        usize::try_from(self.int(position)).map_err(|_| Error::new("the count is negative"))
    }

    fn map(self, position: usize) -> Result<&'a Map> {
        self.values[position].as_map().ok_or_else(|| self.expected("a map", &self.values[position]))
    }

    fn maps(self, from: usize) -> impl Iterator<Item = &'a Map> {
        self.values[from..].iter().filter_map(Value::as_map)
    }

    fn expected(self, wanted: &str, found: &Value) -> Error {
        Error::new(format!("{} needs {wanted}, and the value is {}", self.function, found.describe()))
    }
}

fn ok(value: impl Into<Value>) -> Result<Value> {
    Ok(value.into())
}
