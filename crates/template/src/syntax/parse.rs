//! The structure of a template: text, actions and the blocks that they form.

use std::rc::Rc;

use foldhash::HashMap;

use super::lex::{Lexer, Token, invalid};
use super::literal;
use super::tree::{Branch, Node, Source, Span, Template, Variable};
use crate::value::memory::Held;
use crate::{Result, Signature, Str, limits};

/// How deep blocks and parentheses may nest.
const MAX_NESTING: usize = 300;
/// Positions are 32 bits wide.
const MAX_SOURCE_BYTES: usize = 1 << 30;

pub struct Parsed {
    pub main: Rc<Template>,
    pub defined: HashMap<Str, Rc<Template>>,
}

pub fn parse(name: &str, text: Str, functions: &'static [Signature]) -> Result<Parsed> {
    if text.len() > MAX_SOURCE_BYTES {
        return Err(limits::exceeded(format!("{name} is larger than 1 GiB")));
    }
    let source = Rc::new(Source { name: name.to_owned(), text, held: Held::new(256) });
    let mut parser = Parser {
        source: &source,
        lexer: Lexer::new(&source.text),
        functions,
        variables: HashMap::default(),
        scope: Scope::default(),
        defined: HashMap::default(),
        nesting: 0,
    };
    let body = parser.top_level().map_err(|error| source.locate(error, Span::new(parser.lexer.start, 0)))?;
    Ok(Parsed { defined: parser.defined, main: Rc::new(Template { source: source.clone(), body }) })
}

pub(super) struct Parser<'a> {
    pub source: &'a Rc<Source>,
    pub lexer: Lexer<'a>,
    pub functions: &'static [Signature],
    variables: HashMap<&'a [u8], Variable>,
    scope: Scope,
    defined: HashMap<Str, Rc<Template>>,
    nesting: usize,
}

/// What is known at one point of one template.
#[derive(Default)]
struct Scope {
    /// In the order of their declaration.
    declared: Vec<Variable>,
    /// How often each variable is in `declared`.
    counts: HashMap<u32, usize>,
    in_range: bool,
}

/// What ends a run of nodes.
#[derive(PartialEq)]
enum Stop {
    End,
    Else,
    EndOfText,
}

impl<'a> Parser<'a> {
    fn top_level(&mut self) -> Result<Vec<Node>> {
        match self.nodes()? {
            (body, Stop::EndOfText) => Ok(body),
            (_, Stop::End) => Err(invalid("this `end` closes nothing")),
            (_, Stop::Else) => Err(invalid("this `else` belongs to no `if`, `with` or `range`")),
        }
    }

    /// After an `else`, the lexer is still inside its action.
    fn nodes(&mut self) -> Result<(Vec<Node>, Stop)> {
        let mut nodes = Vec::new();
        loop {
            let (text, more) = self.lexer.plain_text();
            if text.start < text.end {
                nodes.push(Node::Text(text));
            }
            if !more {
                return Ok((nodes, Stop::EndOfText));
            }
            limits::hold(&self.source.held, 3 * size_of::<Node>())?;
            if self.lexer.skip_comment()? {
                continue;
            }
            let inside = self.lexer.position;
            let word = if self.lexer.next()? == Token::Word { self.lexer.token_text() } else { b"" };
            match word {
                b"end" => return self.expect_end().map(|()| (nodes, Stop::End)),
                b"else" => return Ok((nodes, Stop::Else)),
                b"define" if self.nesting == 0 => self.definition()?,
                b"define" => {
                    return Err(invalid("`define` cannot stand inside another block; an `end` may be missing"));
                }
                b"if" | b"with" => nodes.push(self.scoped(|parser| parser.choice(word))?),
                b"range" => nodes.push(self.scoped(Self::range)?),
                b"template" | b"block" => nodes.push(self.call(word == b"block")?),
                b"break" | b"continue" if !self.scope.in_range => {
                    return Err(invalid("`break` and `continue` can only stand inside `range`"));
                }
                b"break" => nodes.push(self.expect_end().map(|()| Node::Break)?),
                b"continue" => nodes.push(self.expect_end().map(|()| Node::Continue)?),
                _ => {
                    self.lexer.position = inside;
                    nodes.push(Node::Action(self.pipeline(Token::End, false)?));
                }
            }
        }
    }

    fn expect_end(&mut self) -> Result<()> {
        if self.lexer.next()? == Token::End { Ok(()) } else { Err(invalid("expected `}}` here")) }
    }

    /// The nodes of a block that was opened at `opened`, and whether an `else` follows them.
    fn block(&mut self, opened: usize) -> Result<(Vec<Node>, bool)> {
        let (nodes, stop) = self.nested(Self::nodes)?;
        if stop == Stop::EndOfText {
            self.lexer.start = opened;
            return Err(invalid("this block has no `end`"));
        }
        Ok((nodes, stop == Stop::Else))
    }

    fn last_block(&mut self, opened: usize) -> Result<Vec<Node>> {
        match self.block(opened)? {
            (nodes, false) => Ok(nodes),
            (_, true) => Err(invalid("expected `end` here, not `else`")),
        }
    }

    fn otherwise(&mut self, opened: usize) -> Result<Vec<Node>> {
        self.expect_end()?;
        self.last_block(opened)
    }

    fn choice(&mut self, keyword: &[u8]) -> Result<Node> {
        let opened = self.lexer.start;
        let mut branches = Vec::with_capacity(1);
        let otherwise = loop {
            let pipeline = self.pipeline(Token::End, false)?;
            let (body, has_else) = self.block(opened)?;
            branches.push(Branch { pipeline, body });
            if !has_else {
                break Vec::new();
            }
            if !self.lexer.skip_word(keyword)? {
                break self.otherwise(opened)?;
            }
        };
        Ok(Node::Choice { branches, sets_dot: keyword == b"with", otherwise })
    }

    fn range(&mut self) -> Result<Node> {
        let opened = self.lexer.start;
        let pipeline = self.pipeline(Token::End, true)?;
        let outer = std::mem::replace(&mut self.scope.in_range, true);
        let (body, has_else) = self.block(opened)?;
        self.scope.in_range = outer;
        let otherwise = if has_else { self.otherwise(opened)? } else { Vec::new() };
        Ok(Node::Range { each: Branch { pipeline, body }, otherwise })
    }

    /// `template`, or `block`, which also defines what it calls.
    fn call(&mut self, defines: bool) -> Result<Node> {
        let opened = self.lexer.start;
        let name = self.template_name()?;
        let span = Span::new(opened, self.lexer.position);
        let mut dot = None;
        if defines || self.lexer.next()? != Token::End {
            self.lexer.position = span.end as usize;
            dot = Some(self.pipeline(Token::End, false)?);
        }
        if defines {
            self.define(name.clone(), opened)?;
        }
        Ok(Node::Call { name, dot, span })
    }

    fn template_name(&mut self) -> Result<Str> {
        let quoted = matches!(self.lexer.next()?, Token::Quoted | Token::Raw);
        let name = literal::string(self.lexer.token_text()).filter(|_| quoted);
        name.ok_or_else(|| invalid("expected a template's name in quotes"))
    }

    fn definition(&mut self) -> Result<()> {
        let opened = self.lexer.start;
        let name = self.template_name()?;
        self.expect_end()?;
        self.define(name, opened)
    }

    fn define(&mut self, name: Str, opened: usize) -> Result<()> {
        let outer = std::mem::take(&mut self.scope);
        let template = Template { source: self.source.clone(), body: self.last_block(opened)? };
        self.scope = outer;
        if self.defined.get(&name).is_none_or(|earlier| earlier.is_blank()) {
            self.defined.insert(name, Rc::new(template));
        } else if !template.is_blank() {
            self.lexer.start = opened;
            return Err(invalid(format!("the template {name:?} is defined twice in this file")));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(limits::exceeded(format!("blocks and parentheses nest more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let result = limits::with_stack(|| parse(self));
        self.nesting -= 1;
        result
    }

    /// Forgets afterwards the variables that were declared meanwhile.
    fn scoped(&mut self, parse: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        let known = self.scope.declared.len();
        let node = parse(self)?;
        for variable in self.scope.declared.drain(known..) {
            self.scope.counts.entry(variable.0).and_modify(|count| *count -= 1);
        }
        Ok(node)
    }

    pub fn declare(&mut self, name: &'a [u8]) -> Variable {
        let next = Variable(self.variables.len() as u32 + 1);
        let variable = if name == b"$" { Variable::ROOT } else { *self.variables.entry(name).or_insert(next) };
        self.scope.declared.push(variable);
        *self.scope.counts.entry(variable.0).or_default() += 1;
        variable
    }

    pub fn declared(&self, name: &[u8]) -> Option<Variable> {
        if name == b"$" {
            return Some(Variable::ROOT);
        }
        self.variables.get(name).copied().filter(|variable| self.scope.counts.get(&variable.0) > Some(&0))
    }
}
