//! The template functions that need the chart or the cluster.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use template::{ErrorKind, Made, Map, Param, Request, Run, Signature, Value, convert};

use super::trial::Trial;
use crate::{Error, Host, HostError, Lookup, Reads};

/// Each is a request to a cluster.
const MAX_LOOKUPS: usize = 1000;

const fn function(name: &'static str, params: &'static [Param]) -> Signature {
    Signature { name, params, rest: None }
}

pub const SIGNATURES: &[Signature] = &[
    function("include", &[Param::String, Param::Any]),
    function("tpl", &[Param::String, Param::Any]),
    function("required", &[Param::String, Param::Any]),
    function("fail", &[Param::String]),
    function("lookup", &[Param::String; 4]),
    function("getHostByName", &[Param::String]),
];

pub struct Functions<'a> {
    host: &'a dyn Host,
    found: RefCell<BTreeMap<Lookup, Value>>,
    made_up: Cell<bool>,
    pub trial: Trial,
    /// What the host failed with, which a template's error cannot carry.
    failure: Cell<Option<HostError>>,
}

impl<'a> Functions<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self {
            host,
            found: RefCell::default(),
            made_up: Cell::new(false),
            trial: Trial::default(),
            failure: Cell::new(None),
        }
    }

    pub fn into_reads(self) -> Reads {
        Reads { lookups: self.found.take().into_keys().collect(), made_up: self.made_up.get(), ..Reads::default() }
    }

    pub fn explain(&self, error: &template::Error) -> Error {
        match (self.failure.take(), error.trace().first()) {
            (Some(cause), Some(place)) => Error::Host { doing: format!("{place}: {}", error.message()), cause },
            _ => Error::Template(error.to_string()),
        }
    }

    fn host_failed(&self, doing: String, cause: HostError) -> template::Error {
        self.failure.set(Some(cause));
        template::Error::new(doing)
    }

    fn lookup(&self, lookup: Lookup) -> template::Result<Value> {
        let mut found = self.found.borrow_mut();
        if !found.contains_key(&lookup) {
            if self.trial.is_running() {
                return Ok(Map::new().into());
            }
            if found.len() >= MAX_LOOKUPS {
                return Err(template::Error::of(
                    ErrorKind::Limit,
                    format!("more than {MAX_LOOKUPS} different lookups"),
                ));
            }
            let failed = |cause| self.host_failed(format!("cannot look up {:?}", lookup.kind), cause);
            let object = self.host.lookup(&lookup).map_err(failed)?;
            found.insert(
                lookup.clone(),
                object.map_or_else(|| Map::new().into(), |json| convert::from_json(&json, true)),
            );
        }
        // The template may change what it gets.
        convert::deep_copy(&found[&lookup])
    }
}

impl template::Host for Functions<'_> {
    fn call(&self, run: &mut Run, function: &'static str, args: &[Value]) -> template::Result<Value> {
        let raise = |message: &template::Str| Err(template::Error::of(ErrorKind::Raised, message.to_text()));
        match (function, args) {
            ("include", [Value::String(name), dot]) => run.include(name, dot).map(Value::String),
            ("tpl", [Value::String(text), dot]) => {
                let output = run.evaluate(text, dot)?;
                Ok(without_no_value(&output).map_or(Value::String(output), Value::from))
            }
            ("required", [Value::String(message), Value::Nil]) | ("fail", [Value::String(message)]) => raise(message),
            ("required", [Value::String(message), Value::String(text)]) if text.is_empty() => raise(message),
            ("required", [_, value]) => Ok(value.clone()),
            (
                "lookup",
                [Value::String(api_version), Value::String(kind), Value::String(namespace), Value::String(name)],
            ) => self.lookup(Lookup {
                api_version: api_version.to_string(),
                kind: kind.to_string(),
                namespace: namespace.to_string(),
                name: name.to_string(),
            }),
            // As in Helm without --enable-dns.
            ("getHostByName", _) => Ok("".into()),
            _ => Err(template::Error::new(format!("wrong arguments for {function}"))),
        }
    }

    fn accepts_stand_in(&self) -> bool {
        self.trial.count_call(true).is_some()
    }

    fn make_up(&self, request: &Request) -> template::Result<Made> {
        if let Some(made) = self.trial.answer(request) {
            return made;
        }
        self.made_up.set(true);
        self.host.make_up(request).map_err(|cause| match cause.downcast() {
            Ok(own) => *own,
            Err(cause) => self.host_failed(format!("cannot call {}", request.function), cause),
        })
    }
}

/// Go prints `<no value>` for what is missing, and Helm takes it out again. `None` if the text has none.
pub fn without_no_value(text: &[u8]) -> Option<Vec<u8>> {
    const NO_VALUE: &str = "<no value>";
    memchr::memchr(b'<', text)?;
    let (mut kept, mut start) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, NO_VALUE) {
        kept.extend_from_slice(&text[start..at]);
        start = at + NO_VALUE.len();
    }
    (start > 0).then(|| [&kept, &text[start..]].concat())
}
