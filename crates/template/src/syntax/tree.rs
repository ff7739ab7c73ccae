//! A parsed template. Text and names stay in the source, and nodes point at them.

use std::rc::Rc;

use crate::functions::Function;
use crate::value::memory::Held;
use crate::{Error, Place, Signature, Str, Value};

pub struct Source {
    pub name: String,
    pub text: Str,
    /// The memory of all trees that were parsed from it.
    pub held: Held,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

pub struct Template {
    pub source: Rc<Source>,
    pub body: Vec<Node>,
}

pub enum Node {
    Text(Span),
    Action(Pipeline),
    /// `if` or `with`, each `else if` or `else with`, and the last `else`.
    Choice {
        branches: Vec<Branch>,
        sets_dot: bool,
        otherwise: Vec<Node>,
    },
    Range {
        each: Branch,
        otherwise: Vec<Node>,
    },
    Call {
        name: Str,
        dot: Option<Pipeline>,
        span: Span,
    },
    Break,
    Continue,
}

pub struct Branch {
    pub pipeline: Pipeline,
    pub body: Vec<Node>,
}

/// A variable's name, numbered within its source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable(pub u32);

impl Variable {
    /// `$`
    pub const ROOT: Self = Self(0);
}

pub struct Pipeline {
    pub target: Target,
    pub commands: Vec<Command>,
    pub span: Span,
}

/// The variables before `:=` or `=`. Only `range` can have two.
#[derive(Default)]
pub struct Target {
    pub key: Option<Variable>,
    pub value: Option<Variable>,
    /// They exist already.
    pub assigns: bool,
}

pub struct Command {
    pub head: Operand,
    pub args: Vec<Operand>,
}

/// A term, and the fields that follow it, as in `$x.a.b`.
pub struct Operand {
    pub term: Term,
    pub span: Span,
    /// Where the first field's dot is; the end of the span if there is none.
    pub fields: u32,
}

pub enum Term {
    Dot,
    Nil,
    Literal(Value),
    Variable(Variable),
    Function(Callee),
    Pipeline(Box<Pipeline>),
}

#[derive(Clone, Copy)]
pub enum Callee {
    BuiltIn(&'static Function),
    Host(&'static Signature),
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        text.get(self.start as usize..self.end as usize).unwrap_or_default()
    }
}

impl Operand {
    pub fn has_fields(&self) -> bool {
        self.fields < self.span.end
    }
}

impl Command {
    pub fn span(&self) -> Span {
        Span { end: self.args.last().unwrap_or(&self.head).span.end, ..self.head.span }
    }
}

impl Template {
    pub fn is_blank(&self) -> bool {
        let blank = |span: &Span| crate::text::chars(span.of(&self.source.text)).all(char::is_whitespace);
        self.body.iter().all(|node| matches!(node, Node::Text(span) if blank(span)))
    }
}

impl Source {
    /// The name of text that is parsed during a run. Such text comes from values, so errors do not quote it.
    pub const EVALUATED: &str = "(text given to tpl)";

    pub fn line(&self, span: Span) -> usize {
        1 + memchr::memchr_iter(b'\n', Span { start: 0, end: span.start }.of(&self.text)).count()
    }

    /// Adds this place to the error.
    #[cold]
    pub fn locate(&self, error: Error, span: Span) -> Error {
        let before = Span { start: 0, end: span.start }.of(&self.text);
        let column = before.len() - memchr::memrchr(b'\n', before).map_or(0, |at| at + 1) + 1;
        let expression = if self.name == Self::EVALUATED { String::new() } else { self.excerpt(span) };
        error.at(Place { file: self.name.clone(), line: self.line(span), column, expression })
    }

    /// How a message names the operand there. In evaluated text, only a plain path is safe to show.
    pub fn path(&self, span: Span) -> String {
        let text = span.of(&self.text);
        if self.name == Self::EVALUATED && !matches!(text, [b'.' | b'$', ..]) {
            "a value".to_owned()
        } else {
            self.excerpt(span)
        }
    }

    /// The start of the text there, on one line.
    pub fn excerpt(&self, span: Span) -> String {
        let mut chars = crate::text::chars(span.of(&self.text)).map(|c| if c.is_control() { ' ' } else { c });
        let start: String = chars.by_ref().take(80).collect();
        if chars.next().is_some() { start + "…" } else { start }
    }
}
