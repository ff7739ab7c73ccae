//! The tokens inside an action.

use memchr::memmem::Finder;

use super::tree::Span;
use crate::{Error, ErrorKind, Result, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token {
    /// `}}`, with the white space that it trims.
    End,
    Open,
    Close,
    Pipe,
    Comma,
    Declare,
    Assign,
    Dot,
    Field,
    Variable,
    Word,
    Number,
    Character,
    Quoted,
    Raw,
}

pub struct Lexer<'a> {
    text: &'a [u8],
    opening: Finder<'static>,
    /// Where the last token, or the attempt at one, began.
    pub start: usize,
    pub position: usize,
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::of(ErrorKind::Syntax, message)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, opening: Finder::new("{{"), start: 0, position: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    /// The text of the last token.
    pub fn token_text(&self) -> &'a [u8] {
        &self.text[self.start..self.position]
    }

    /// The text up to the next action, and whether there is one. The lexer then stands inside it.
    pub fn plain_text(&mut self) -> (Span, bool) {
        let start = self.position;
        let Some(length) = self.opening.find(self.rest()) else {
            self.position = self.text.len();
            return (Span::new(start, self.position), false);
        };
        let mut end = start + length;
        self.start = end;
        self.position = end + 2;
        if matches!(self.rest(), [b'-', next, ..] if is_space(*next)) {
            self.position += 2;
            end -= self.text[start..end].iter().rev().take_while(|byte| is_space(**byte)).count();
        }
        (Span::new(start, end), true)
    }

    /// Passes over the action if it is a comment.
    pub fn skip_comment(&mut self) -> Result<bool> {
        let Some(comment) = self.rest().strip_prefix(b"/*") else { return Ok(false) };
        let length = memchr::memmem::find(comment, b"*/").ok_or_else(|| invalid("the comment has no `*/`"))?;
        self.position += length + 4;
        if self.skip_end() { Ok(true) } else { Err(invalid("a comment must end with `*/}}` or `*/ -}}`")) }
    }

    fn skip_end(&mut self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => self.position += 2,
            [space, b'-', b'}', b'}', ..] if is_space(*space) => {
                self.position += 4;
                self.skip_while(is_space);
            }
            _ => return false,
        }
        true
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.position += self.rest().iter().take_while(|byte| wanted(**byte)).count();
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| bytes.contains(byte));
        self.position += usize::from(found);
        found
    }

    /// Whether a field follows the last token directly.
    pub fn at_field(&self) -> bool {
        matches!(self.rest(), [b'.', after @ ..]
            if text::first_char(after).is_some_and(|(c, _)| text::is_word(c) && !c.is_ascii_digit()))
    }

    /// Whether an operand may end here.
    pub fn at_separator(&self) -> bool {
        matches!(self.rest(), [] | [b' ' | b'\t' | b'\r' | b'\n' | b'|' | b')', ..] | [b'}', b'}', ..])
    }

    /// Takes the next token if it is this word.
    pub fn skip_word(&mut self, word: &[u8]) -> Result<bool> {
        let before = self.position;
        let found = self.next()? == Token::Word && self.token_text() == word;
        if !found {
            self.position = before;
        }
        Ok(found)
    }

    pub fn next(&mut self) -> Result<Token> {
        loop {
            self.start = self.position;
            if self.skip_end() {
                return Ok(Token::End);
            }
            match self.rest().first() {
                Some(byte) if is_space(*byte) => self.position += 1,
                Some(byte) => return self.token(*byte),
                None => return Err(invalid("the action has no `}}`")),
            }
        }
    }

    fn token(&mut self, first: u8) -> Result<Token> {
        let second = self.rest().get(1).copied().unwrap_or_default();
        self.position += 1;
        Ok(match first {
            b'(' => Token::Open,
            b')' => Token::Close,
            b'|' => Token::Pipe,
            b',' => Token::Comma,
            b'=' => Token::Assign,
            b':' if self.skip_one_of(b"=") => Token::Declare,
            b'"' => self.quoted(first).map(|()| Token::Quoted)?,
            b'\'' => self.quoted(first).map(|()| Token::Character)?,
            b'`' => {
                self.position +=
                    1 + memchr::memchr(b'`', self.rest()).ok_or_else(|| invalid("the string has no end"))?;
                Token::Raw
            }
            b'$' => self.name().map(|()| Token::Variable)?,
            b'.' if !second.is_ascii_digit() => {
                self.name()?;
                if self.position == self.start + 1 { Token::Dot } else { Token::Field }
            }
            b'.' | b'+' | b'-' | b'0'..=b'9' => self.number(),
            _ => {
                self.position = self.start;
                self.name().map(|()| Token::Word)?
            }
        })
    }

    fn quoted(&mut self, quote: u8) -> Result<()> {
        loop {
            match self.rest() {
                [] | [b'\n', ..] | [b'\\'] | [b'\\', b'\n', ..] => {
                    return Err(invalid("the quote is not closed on its line"));
                }
                [b'\\', ..] => self.position += 2,
                [byte, ..] => {
                    self.position += 1;
                    if *byte == quote {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn name(&mut self) -> Result<()> {
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        while let Some((_, size)) = text::first_char(self.rest()).filter(|(c, _)| text::is_word(*c)) {
            self.position += size;
        }
        let ends = self.at_separator() || matches!(self.rest(), [b'.' | b',' | b':' | b'(', ..]);
        match text::first_char(self.rest()) {
            _ if ends && self.position > self.start => Ok(()),
            Some(('-', _)) => Err(invalid("a name cannot hold `-`; for such a key, write `index .Map \"a-b\"`")),
            found => Err(invalid(format!("unexpected character {:?}", found.map_or(' ', |(c, _)| c)))),
        }
    }

    /// Takes all that could belong to a number. Whether it is one is decided when it is read.
    fn number(&mut self) -> Token {
        loop {
            self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.');
            if !(matches!(self.token_text().last(), Some(b'e' | b'E' | b'p' | b'P')) && self.skip_one_of(b"+-")) {
                return Token::Number;
            }
        }
    }
}
