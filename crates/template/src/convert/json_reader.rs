//! JSON as Go reads it. `fromJson` hands its error to the template, so the messages are Go's too.

use crate::format::quote::quoted;
use crate::limits::{self, Nesting};
use crate::{Error, List, Map, Result, Value, text};

pub fn parse_json(text: &[u8]) -> Result<Value> {
    limits::spend(text.len() / 8)?;
    let mut reader = Reader { rest: text };
    let value = reader.value(Nesting::default())?;
    reader.skip_space();
    if reader.rest.is_empty() { Ok(value) } else { Err(reader.unexpected("after top-level value")) }
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl Reader<'_> {
    fn unexpected(&self, context: &str) -> Error {
        // Inside a token, Go reports the end of the text as a space.
        let inside =
            context.starts_with("in ") && context != "in string literal" || context.starts_with("after decimal");
        let Some(&byte) = self.rest.first().or(inside.then_some(&b' ')) else {
            return Error::new("unexpected end of JSON input");
        };
        let shown = quoted(char::from(byte).to_string().as_bytes(), b'\'', false);
        Error::new(format!("invalid character {} {context}", String::from_utf8_lossy(&shown)))
    }

    fn skip_space(&mut self) {
        while self.skip(b" \t\r\n") {}
    }

    fn skip(&mut self, one_of: &[u8]) -> bool {
        self.rest.first().is_some_and(|byte| one_of.contains(byte)) && self.rest.split_off_first().is_some()
    }

    fn expect(&mut self, one_of: &[u8], context: &str) -> Result<()> {
        if self.skip(one_of) { Ok(()) } else { Err(self.unexpected(context)) }
    }

    fn value(&mut self, nesting: Nesting) -> Result<Value> {
        self.skip_space();
        match self.rest.first() {
            Some(b'{') => self.object(nesting),
            Some(b'[') => self.array(nesting),
            Some(b'"') => self.string("").map(Value::from),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word("true", true.into()),
            Some(b'f') => self.word("false", false.into()),
            Some(b'n') => self.word("null", Value::Nil),
            _ => Err(self.unexpected("looking for beginning of value")),
        }
    }

    fn word(&mut self, word: &str, value: Value) -> Result<Value> {
        match word.chars().find(|letter| !self.skip(&[*letter as u8])) {
            Some(letter) => Err(self.unexpected(&format!("in literal {word} (expecting '{letter}')"))),
            None => Ok(value),
        }
    }

    /// Reads from the opening bracket to `close`.
    fn members(&mut self, close: u8, context: &str, mut member: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.rest = &self.rest[1..];
        self.skip_space();
        if self.skip(&[close]) {
            return Ok(());
        }
        loop {
            member(self)?;
            self.skip_space();
            if !self.skip(b",") {
                return self.expect(&[close], context);
            }
        }
    }

    fn array(&mut self, nesting: Nesting) -> Result<Value> {
        let mut items = Vec::new();
        self.members(b']', "after array element", |reader| {
            items.push(reader.value(nesting.inside()?)?);
            limits::reserve_items(items.len())
        })?;
        Ok(List::from(items).into())
    }

    fn object(&mut self, nesting: Nesting) -> Result<Value> {
        let map = Map::new();
        self.members(b'}', "after object key:value pair", |reader| {
            reader.skip_space();
            let key = reader.string("looking for beginning of object key string")?;
            reader.skip_space();
            reader.expect(b":", "after object key")?;
            map.insert(key, reader.value(nesting.inside()?)?);
            limits::reserve(0)
        })?;
        Ok(map.into())
    }

    fn digits(&mut self, context: &str) -> Result<()> {
        self.expect(b"0123456789", context)?;
        while self.skip(b"0123456789") {}
        Ok(())
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.rest;
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.skip(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let text = String::from_utf8_lossy(&start[..start.len() - self.rest.len()]);
        let number = text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float);
        number.ok_or_else(|| Error::new(format!("json: cannot unmarshal number {text} into Go value of type float64")))
    }

    fn string(&mut self, context: &str) -> Result<Vec<u8>> {
        self.expect(b"\"", context)?;
        let mut out = Vec::new();
        while !self.skip(b"\"") {
            let (c, size) = text::first_char(self.rest)
                .filter(|(c, _)| *c >= ' ')
                .ok_or_else(|| self.unexpected("in string literal"))?;
            self.rest = &self.rest[size..];
            text::push_char(&mut out, if c == '\\' { self.escape()? } else { c });
        }
        Ok(out)
    }

    fn escape(&mut self) -> Result<char> {
        if let Some((_, c)) =
            b"\"\\/bfnrt".iter().zip("\"\\/\x08\x0C\n\r\t".chars()).find(|(letter, _)| self.skip(&[**letter]))
        {
            return Ok(c);
        }
        self.expect(b"u", "in string escape code")?;
        let first = self.code_unit()?;
        let mut ahead = Reader { rest: self.rest };
        if (0xD800..0xDC00).contains(&first)
            && ahead.skip(b"\\")
            && ahead.skip(b"u")
            && let Some(Ok(c)) = char::decode_utf16([first, ahead.code_unit()?]).next()
        {
            self.rest = ahead.rest;
            return Ok(c);
        }
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&mut self) -> Result<u16> {
        (0..4).try_fold(0, |unit, _| {
            let digit = self.rest.first().and_then(|byte| char::from(*byte).to_digit(16));
            let digit = digit.ok_or_else(|| self.unexpected("in \\u hexadecimal character escape"))?;
            self.rest = &self.rest[1..];
            Ok(unit * 16 + digit as u16)
        })
    }
}
