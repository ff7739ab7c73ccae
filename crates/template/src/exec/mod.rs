//! Executing templates.

mod call;
mod evaluate;
mod journal;
mod walk;

use std::rc::Rc;

use foldhash::HashMap;

use self::journal::Journal;
use crate::functions::Regexes;
use crate::limits::{self, Meter};
use crate::syntax::tree::{Source, Template, Variable};
use crate::syntax::{self, Parsed};
use crate::{Error, Host, Limits, Result, Str, Templates, Value};

/// What `.key` gives when the map has no such key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingKey {
    /// Nil, which prints as `<no value>`; Helm removes that text from its output.
    Zero,
    Error,
}

/// What an expression gives. Go tells a nil that sits in a map or list, whose fields are an error, from no value at
/// all, whose fields are no value either. A pipeline turns the first into the second.
type Outcome = Option<Value>;

/// How many texts given to [`Run::evaluate`] stay parsed.
const MAX_PARSED: usize = 512;
/// How deep blocks, parentheses and calls may nest together, which bounds the stack.
const MAX_LEVELS: usize = 10_000;

/// One render. Its templates see each other's changes to maps; when it is dropped, those are undone.
pub struct Run<'a> {
    templates: &'a Templates,
    pub(crate) host: &'a dyn Host,
    limits: Limits,
    missing: MissingKey,
    meter: Meter,
    /// The output of every template that is running, the innermost last.
    out: Vec<u8>,
    /// Bytes of output that were handed over.
    rendered: usize,
    variables: Vec<(Variable, Outcome)>,
    /// How many templates are running.
    depth: usize,
    levels: usize,
    /// Evaluated texts that are running and define templates.
    overlays: Vec<Rc<Parsed>>,
    parsed: HashMap<Str, Rc<Parsed>>,
    /// Spare room for arguments.
    buffers: Vec<Vec<Value>>,
    pub(crate) journal: Journal,
    pub(crate) regexes: Regexes,
}

/// Where in a running template an expression is evaluated.
#[derive(Clone, Copy)]
struct Frame<'a> {
    source: &'a Source,
    dot: &'a Outcome,
    /// Where the template's variables start.
    base: usize,
}

impl<'a> Run<'a> {
    pub fn new(templates: &'a Templates, host: &'a dyn Host, limits: Limits, missing: MissingKey) -> Self {
        Self {
            templates,
            host,
            limits,
            missing,
            meter: Meter::new(&limits),
            out: Vec::new(),
            rendered: 0,
            variables: Vec::new(),
            depth: 0,
            levels: 0,
            overlays: Vec::new(),
            parsed: HashMap::default(),
            buffers: Vec::new(),
            journal: Journal::default(),
            regexes: Regexes::default(),
        }
    }

    /// The output of a template. It counts against the limit on output.
    pub fn render(&mut self, name: &str, dot: &Value) -> Result<Vec<u8>> {
        let template = self.find(name.as_bytes())?;
        let output = self.metered(|run| run.capture(&template, dot, <[u8]>::to_vec))?;
        self.rendered += output.len();
        Ok(output)
    }

    /// The output of a template, for a host's function such as `include`.
    pub fn include(&mut self, name: &[u8], dot: &Value) -> Result<Str> {
        let template = self.find(name)?;
        self.metered(|run| run.capture(&template, dot, |output| output.into()))
    }

    /// The output of text that is parsed now, for a host's function such as `tpl`. What the text defines is visible
    /// only while it runs. The same text is parsed only once.
    pub fn evaluate(&mut self, text: &Str, dot: &Value) -> Result<Str> {
        if memchr::memmem::find(text, b"{{").is_none() {
            return Ok(text.clone());
        }
        self.metered(|run| {
            let parsed = run.parse(text)?;
            let outer = run.overlays.len();
            if !parsed.defined.is_empty() {
                run.overlays.push(parsed.clone());
            }
            let output = run.capture(&parsed.main, dot, |output| output.into());
            run.overlays.truncate(outer);
            output
        })
    }

    /// Counts work that a host's function did.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.metered(|_| limits::spend(steps))
    }

    fn metered<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > 0 {
            return work(self);
        }
        let outer = self.meter.install();
        let result = work(self);
        self.meter = outer.install();
        result
    }

    fn parse(&mut self, text: &Str) -> Result<Rc<Parsed>> {
        if let Some(parsed) = self.parsed.get(text) {
            return Ok(parsed.clone());
        }
        if self.parsed.len() == MAX_PARSED {
            self.parsed.clear();
        }
        let parsed = Rc::new(syntax::parse(Source::EVALUATED, text.clone(), self.templates.functions)?);
        limits::spend_on_bytes(parsed.main.source.held.bytes())?;
        self.parsed.insert(text.clone(), parsed.clone());
        Ok(parsed)
    }

    fn find(&self, name: &[u8]) -> Result<Rc<Template>> {
        limits::spend(1 + self.overlays.len())?;
        let mut found = self.templates.get(name);
        for template in self.overlays.iter().filter_map(|parsed| parsed.defined.get(name)) {
            if found.is_none() || !template.is_blank() {
                found = Some(template);
            }
        }
        found.cloned().ok_or_else(|| {
            Error::new(format!("no template is named {:?}", String::from_utf8_lossy(&name[..name.len().min(200)])))
        })
    }

    fn capture<T>(&mut self, template: &Template, dot: &Value, keep: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let start = self.out.len();
        let result = self.execute(template, &unwrapped(Some(dot.clone())));
        let output = result.and_then(|()| limits::reserve(self.out.len() - start)).map(|()| keep(&self.out[start..]));
        self.out.truncate(start);
        output
    }

    fn execute(&mut self, template: &Template, dot: &Outcome) -> Result<()> {
        if self.depth >= self.limits.depth {
            let message =
                format!("templates call each other more than {} deep; one may call itself", self.limits.depth);
            return Err(limits::exceeded(message));
        }
        let frame = Frame { source: &template.source, dot, base: self.variables.len() };
        self.variables.push((Variable::ROOT, dot.clone()));
        self.depth += 1;
        let result = self.walk(frame, &template.body);
        self.depth -= 1;
        self.variables.truncate(frame.base);
        result.map(drop)
    }

    /// Runs one level of the recursion through blocks, parentheses and calls.
    #[inline]
    fn deeper<T>(&mut self, level: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.levels == MAX_LEVELS {
            return Err(limits::exceeded(format!("blocks and calls nest more than {MAX_LEVELS} deep")));
        }
        self.levels += 1;
        let result = limits::with_stack(|| level(self));
        self.levels -= 1;
        result
    }
}

fn unwrapped(outcome: Outcome) -> Outcome {
    outcome.filter(|value| !value.is_nil())
}
