//! Reads the block YAML that nearly all manifests are written in, a line at a time.
//!
//! libyaml works a character at a time, and would take most of a build's time. This reader gives the same tree or
//! none: on an anchor, a tag, a tab, a syntax error or anything else unusual it gives up, and libyaml starts over.

use compact_str::CompactString;

use super::parse::{parse_one, scalar};
use super::{List, MAX_DEPTH, Map, Node, Scalar, Style};

pub fn read(bytes: &[u8], first_line: u32) -> Option<Node> {
    let controls = bytes.iter().fold(false, |found, &byte| found | (byte < b' ' && byte != b'\n') | (byte == 0x7F));
    let text = std::str::from_utf8(bytes).ok().filter(|_| !controls)?;
    let unusual = |c| matches!(c, '\u{80}'..='\u{9F}' | '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
    if memchr::memchr3_iter(0xC2, 0xE2, 0xEF, bytes)
        .any(|at| text.get(at..).is_some_and(|rest| rest.starts_with(unusual)))
    {
        return None;
    }
    let (tail, line) = text.strip_prefix("---\n").map_or((text, first_line.checked_sub(1)?), |tail| (tail, first_line));
    let mut reader = Reader { text, rest: "", tail, line, column: None, entries: Vec::with_capacity(32), depth: 0 };
    reader.next_content()?;
    let root = reader.collection()?;
    root.filter(|_| reader.column.is_none())
}

struct Reader<'a> {
    text: &'a str,
    /// What is left of the current line.
    rest: &'a str,
    /// The lines after it.
    tail: &'a str,
    line: u32,
    /// Where the current key, dash or value starts; none at the end of the text.
    column: Option<usize>,
    /// Of all open maps, so that each is allocated once, at its final size.
    entries: Vec<(Scalar, Node)>,
    depth: usize,
}

fn first_line(text: &str) -> (&str, &str) {
    memchr::memchr(b'\n', text.as_bytes()).map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// Where unquoted text ends within a line: at the colon of a key, at a comment, or with the line.
fn plain_end(line: &str) -> usize {
    let bytes = line.as_bytes();
    let ends = |&at: &usize| match bytes[at] {
        b':' => matches!(bytes.get(at + 1), None | Some(b' ')),
        _ => at > 0 && bytes[at - 1] == b' ',
    };
    memchr::memchr2_iter(b':', b'#', bytes).find(ends).unwrap_or(line.len())
}

/// The length, with its quotes, of the quoted scalar that `text` starts with.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let (quote, mut at) = (*text.first()?, 1);
    loop {
        at += memchr::memchr2(quote, if quote == b'"' { b'\\' } else { quote }, text.get(at..)?)?;
        if text[at] == quote && (quote == b'"' || text.get(at + 1) != Some(&quote)) {
            return Some(at + 1);
        }
        at += 2;
    }
}

impl<'a> Reader<'a> {
    fn next_line(&mut self) {
        (self.rest, self.tail) = first_line(self.tail);
        self.line = self.line.saturating_add(1);
    }

    /// Whether at most a comment is left of the line.
    fn at_end(&self) -> bool {
        self.rest.is_empty()
            || self.rest.starts_with(' ') && matches!(self.rest.trim_ascii_start().as_bytes(), [] | [b'#', ..])
    }

    /// Moves to the next line that is neither blank nor a comment. None if more is left of this one.
    fn next_content(&mut self) -> Option<()> {
        self.at_end().then_some(())?;
        // Room to copy the next scalar, or the open entries. A refusal is reported when libyaml starts over.
        memory::reserve(2 * self.text.len() + size_of_val(&self.entries[..])).ok()?;
        while !self.tail.is_empty() {
            self.next_line();
            let column = indentation(self.rest);
            self.rest = &self.rest[column..];
            if !matches!(self.rest.as_bytes(), [] | [b'#', ..]) {
                self.column = Some(column);
                return (column > 0 || !self.rest.starts_with("---") && !self.rest.starts_with("...")).then_some(());
            }
        }
        (self.rest, self.column) = ("", None);
        Some(())
    }

    fn at_dash(&self) -> bool {
        matches!(self.rest.as_bytes(), [b'-'] | [b'-', b' ', ..])
    }

    fn at_plain(&self) -> bool {
        self.rest.as_bytes().first().is_some_and(|byte| !b"[]{},#&*!|>'\"%@`?:".contains(byte)) && !self.at_dash()
    }

    /// The map or list that starts here; `Some(None)` if neither does.
    fn collection(&mut self) -> Option<Option<Node>> {
        let (column, line) = (self.column?, self.line);
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())?;
        let node = if self.at_dash() {
            Some(Node::List(List { items: self.items(column)?, flow: false, line }))
        } else if let Some(key) = self.key() {
            Some(Node::Map(Map { entries: self.entries(key, column)?, flow: false, line }))
        } else {
            None
        };
        self.depth -= 1;
        Some(node)
    }

    /// Moves past a key and its colon, if one is here.
    fn key(&mut self) -> Option<Scalar> {
        let (text, style, end) = if self.at_plain() {
            let end = plain_end(self.rest);
            (self.rest[..end].trim_ascii_end(), Style::Plain, end)
        } else {
            self.simply_quoted()?
        };
        let after = self.rest[end..].strip_prefix(':').filter(|after| after.is_empty() || after.starts_with(' '))?;
        (end < 1000 && text != "<<").then_some(())?;
        self.rest = after;
        Some(scalar(text.into(), style, self.line))
    }

    /// The text, style and length of a quoted scalar that ends on this line and has no escape.
    fn simply_quoted(&self) -> Option<(&'a str, Style, usize)> {
        let (style, escape) = match self.rest.as_bytes().first()? {
            b'"' => (Style::Double, '\\'),
            b'\'' => (Style::Single, '\''),
            _ => return None,
        };
        let length = quoted_length(self.rest.as_bytes())?;
        Some((&self.rest[1..length - 1], style, length)).filter(|(text, ..)| !text.contains(escape))
    }

    fn entries(&mut self, mut key: Scalar, column: usize) -> Option<Vec<(Scalar, Node)>> {
        let start = self.entries.len();
        loop {
            let value = if self.at_end() {
                self.below(column, true)?
            } else {
                self.rest = self.rest.trim_ascii_start();
                self.value(column)?
            };
            self.entries.push((key, value));
            if self.column != Some(column) {
                return (self.column < Some(column)).then(|| self.entries.drain(start..).collect());
            }
            key = self.key()?;
        }
    }

    fn items(&mut self, column: usize) -> Option<Vec<Node>> {
        let mut items = Vec::with_capacity(1);
        while self.column == Some(column) && self.at_dash() {
            self.rest = &self.rest[1..];
            items.push(if self.at_end() {
                self.below(column, false)?
            } else {
                let spaces = indentation(self.rest);
                (self.rest, self.column) = (&self.rest[spaces..], Some(column + 1 + spaces));
                self.collection()?.or_else(|| self.value(column))?
            });
        }
        (self.column <= Some(column)).then_some(items)
    }

    /// The node on the lines below a key or dash in column `parent`. A key's list need not be indented.
    fn below(&mut self, parent: usize, after_key: bool) -> Option<Node> {
        let line = self.line;
        self.next_content()?;
        if self.column > Some(parent) || after_key && self.column == Some(parent) && self.at_dash() {
            return self.collection()?.or_else(|| self.value(parent));
        }
        Some(scalar("".into(), Style::Plain, line).into())
    }

    /// A scalar, or a map or list in brackets.
    fn value(&mut self, parent: usize) -> Option<Node> {
        let line = self.line;
        let node = if self.at_plain() {
            scalar(self.plain(parent)?, Style::Plain, line).into()
        } else if let Some((text, style, length)) = self.simply_quoted() {
            self.rest = &self.rest[length..];
            scalar(text.into(), style, line).into()
        } else {
            match self.rest.as_bytes() {
                [b'|', ..] => scalar(self.literal(parent)?, Style::Literal, line).into(),
                [b'"' | b'\'', ..] => self.quoted()?,
                [b'{' | b'[', ..] => self.bracketed()?,
                _ => return None,
            }
        };
        self.next_content().map(|()| node)
    }

    fn plain(&mut self, parent: usize) -> Option<CompactString> {
        let mut text = CompactString::default();
        loop {
            let part = self.rest[..plain_end(self.rest)].trim_ascii_end();
            text.push_str(part);
            self.rest = &self.rest[part.len()..];
            let next = self.tail.trim_ascii_start();
            let gap = &self.tail[..self.tail.len() - next.len()];
            let column = gap.bytes().rev().take_while(|&byte| byte == b' ').count();
            if column <= parent || next.is_empty() || next.starts_with('#') || !self.rest.trim_ascii_start().is_empty()
            {
                return Some(text);
            }
            let blank_lines = gap.bytes().filter(|&byte| byte == b'\n').count();
            text.extend(if blank_lines == 0 {
                std::iter::repeat_n(' ', 1)
            } else {
                std::iter::repeat_n('\n', blank_lines)
            });
            (self.tail, self.line) = (next, self.line.checked_add(blank_lines as u32)?);
            self.next_line();
            (!self.rest.starts_with(':')).then_some(())?;
        }
    }

    fn literal(&mut self, parent: usize) -> Option<CompactString> {
        let chomping = self.rest.as_bytes().get(1).copied().filter(|byte| matches!(byte, b'-' | b'+'));
        self.rest = &self.rest[1 + usize::from(chomping.is_some())..];
        let (first, _) = first_line(self.tail);
        let indent = indentation(first);
        (self.at_end() && indent > parent && indent < first.len()).then_some(())?;
        let mut text = String::new();
        while !self.tail.is_empty() {
            let (line, tail) = first_line(self.tail);
            let spaces = indentation(line);
            if spaces < indent && spaces < line.len() {
                break;
            }
            // The last line of the text may lack its break.
            (line.len() < self.tail.len()).then_some(())?;
            text.extend([line.get(indent..).unwrap_or(""), "\n"]);
            (self.tail, self.line) = (tail, self.line.saturating_add(1));
        }
        if chomping != Some(b'+') {
            text.truncate(text.trim_end_matches('\n').len() + usize::from(chomping.is_none()));
        }
        self.rest = "";
        Some(text.as_str().into())
    }

    /// Has libyaml read a scalar with escapes or line breaks.
    fn quoted(&mut self) -> Option<Node> {
        let from_here = self.text.get(self.rest.as_ptr().addr() - self.text.as_ptr().addr()..)?;
        let (source, after) = from_here.split_at_checked(quoted_length(from_here.as_bytes())?)?;
        let node = parse_one(source.as_bytes(), self.line)?;
        self.line = self.line.checked_add(memchr::memchr_iter(b'\n', source.as_bytes()).count() as u32)?;
        (self.rest, self.tail) = first_line(after);
        Some(node)
    }

    /// Has libyaml read brackets that close on this line.
    fn bracketed(&mut self) -> Option<Node> {
        let node = match std::mem::take(&mut self.rest) {
            "{}" => Node::Map(Map { entries: Vec::new(), flow: true, line: self.line }),
            "[]" => Node::List(List { items: Vec::new(), flow: true, line: self.line }),
            // The limit on aliases is for a whole document.
            source if source.contains('&') => return None,
            source => parse_one(source.as_bytes(), self.line)?,
        };
        (self.depth + node.depth() <= MAX_DEPTH).then_some(node)
    }
}
