//! The inside of an action: variables, commands and operands.

use super::lex::{Token, invalid};
use super::literal;
use super::parse::Parser;
use super::tree::{Callee, Command, Operand, Pipeline, Span, Target, Term};
use crate::{Error, Result, Value, functions, limits};

impl Parser<'_> {
    /// Reads up to and including the token `end`.
    pub(super) fn pipeline(&mut self, end: Token, in_range: bool) -> Result<Pipeline> {
        let target = self.target(in_range)?;
        let mut commands: Vec<Command> = Vec::with_capacity(1);
        let mut token = self.lexer.next()?;
        while token != end {
            let head = self.operand(token)?;
            if !commands.is_empty()
                && !head.has_fields()
                && matches!(head.term, Term::Dot | Term::Nil | Term::Literal(_))
            {
                return Err(invalid("expected a function after `|`"));
            }
            let mut args = Vec::new();
            token = self.lexer.next()?;
            while !matches!(token, Token::Pipe | Token::End | Token::Close) {
                args.push(self.operand(token)?);
                token = self.lexer.next()?;
            }
            commands.push(Command { head, args });
            if token == Token::Pipe {
                token = self.lexer.next()?;
            }
        }
        let (Some(first), Some(last)) = (commands.first(), commands.last()) else {
            return Err(invalid("a value is missing here"));
        };
        Ok(Pipeline { target, span: Span { end: last.span().end, ..first.head.span }, commands })
    }

    fn target(&mut self, in_range: bool) -> Result<Target> {
        let before = self.lexer.position;
        if self.lexer.next()? == Token::Variable {
            let mut name = self.lexer.token_text();
            let mut key = None;
            let mut token = self.lexer.next()?;
            if token == Token::Comma && in_range && self.lexer.next()? == Token::Variable {
                key = Some(self.declare(name));
                name = self.lexer.token_text();
                token = self.lexer.next()?;
            }
            if matches!(token, Token::Declare | Token::Assign) {
                return Ok(Target { key, value: Some(self.declare(name)), assigns: token == Token::Assign });
            }
        }
        self.lexer.position = before;
        Ok(Target::default())
    }

    fn operand(&mut self, token: Token) -> Result<Operand> {
        limits::hold(&self.source.held, 4 * size_of::<Operand>())?;
        let start = self.lexer.start;
        let term = self.term(token)?;
        let fields = if token == Token::Field { start } else { self.lexer.position };
        let takes_fields = token != Token::Dot && !matches!(term, Term::Nil | Term::Literal(_));
        while takes_fields && self.lexer.at_field() {
            self.lexer.next()?;
        }
        if !self.lexer.at_separator() {
            self.lexer.start = self.lexer.position;
            return Err(invalid("expected a space, `|`, `)` or `}}` here"));
        }
        Ok(Operand { term, span: Span::new(start, self.lexer.position), fields: fields as u32 })
    }

    fn term(&mut self, token: Token) -> Result<Term> {
        let text = self.lexer.token_text();
        let literal = |value: Option<Value>, what: &str| {
            value.map(Term::Literal).ok_or_else(|| invalid(format!("this is not a valid {what}")))
        };
        match token {
            Token::Dot | Token::Field => Ok(Term::Dot),
            Token::Quoted | Token::Raw => {
                literal(literal::string(text).map(Value::String), "string; write a backslash as `\\\\`")
            }
            Token::Character => literal(literal::character(text), "character; a string takes double quotes"),
            Token::Number => literal(std::str::from_utf8(text).ok().and_then(literal::number), "number"),
            Token::Variable => self.declared(text).map(Term::Variable).ok_or_else(|| undefined("variable", text)),
            Token::Open => Ok(Term::Pipeline(Box::new(self.nested(|parser| parser.pipeline(Token::Close, false))?))),
            Token::Word => self.word(text),
            Token::End => Err(invalid("a `)` is missing here")),
            _ => Err(invalid(format!("unexpected `{}`", String::from_utf8_lossy(text)))),
        }
    }

    fn word(&self, word: &[u8]) -> Result<Term> {
        Ok(match word {
            b"nil" => Term::Nil,
            b"true" | b"false" => Term::Literal(Value::Bool(word == b"true")),
            _ => {
                let own = self.functions.iter().find(|function| function.name.as_bytes() == word).map(Callee::Host);
                let callee = own.or_else(|| functions::find(word).map(Callee::BuiltIn));
                Term::Function(callee.ok_or_else(|| undefined("function", word))?)
            }
        })
    }
}

fn undefined(what: &str, name: &[u8]) -> Error {
    invalid(format!("{what} {:?} is not defined", String::from_utf8_lossy(&name[..name.len().min(80)])))
}
