//! Tree to YAML, byte for byte as kustomize prints it.

use std::borrow::Cow;
use std::fmt::Write;

use super::quoting::{self, Traits, is_break};
use super::value::{format_json_float, reread_json};
use super::{Error, List, Map, Node, Style, Value, format_float, order};

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;
/// A longer key is written after `? `.
pub(super) const MAX_SIMPLE_KEY: usize = 128;

/// JSON as YAML in kustomize's layout, with sorted keys.
pub fn to_yaml(value: &serde_json::Value) -> String {
    let mut out = String::new();
    // Only the imitation of kustomize's last step can fail on a tree made from JSON, and that is off.
    let _ = Printer { out: &mut out, exact: false }.root(&Node::from_json(value));
    out
}

impl Node {
    pub fn to_yaml(&self) -> Result<String, Error> {
        let mut out = String::new();
        self.write_yaml(&mut out)?;
        Ok(out)
    }

    /// Appends the node as one document.
    pub fn write_yaml(&self, out: &mut String) -> Result<(), Error> {
        Printer { out, exact: true }.root(self)
    }
}

struct Printer<'a> {
    out: &'a mut String,
    /// Whether strings suffer what kustomize does to control characters.
    exact: bool,
}

/// Where a node is written.
#[derive(Clone, Copy)]
struct Place {
    /// Of the lines of a map, list or scalar here.
    indent: usize,
    /// Where the first line has got to.
    column: usize,
    /// Inside `{}` or `[]` in the source.
    flow: bool,
}

impl Printer<'_> {
    fn root(&mut self, node: &Node) -> Result<(), Error> {
        let indent = if matches!(node, Node::Scalar(_)) { 2 } else { 0 };
        self.node(node, Place { indent, column: 0, flow: false })
    }

    /// Starts where the output stands and ends with a line break.
    fn node(&mut self, node: &Node, place: Place) -> Result<(), Error> {
        match node {
            Node::Map(map) if map.entries.is_empty() => self.out.push_str("{}\n"),
            Node::List(list) if list.items.is_empty() => self.out.push_str("[]\n"),
            Node::Map(map) => self.map(map, place)?,
            Node::List(list) => self.list(list, place)?,
            Node::Scalar(scalar) => match scalar.value(place.flow)? {
                Value::Null => self.out.push_str("null\n"),
                Value::Bool(value) => self.out.push_str(if value { "true\n" } else { "false\n" }),
                Value::Int(value) => _ = writeln!(self.out, "{value}"),
                Value::Float(value) => _ = writeln!(self.out, "{}", float(value)),
                Value::Str(text) => {
                    let text = self.text(text, scalar.line)?;
                    self.string(&text, Traits::of(&text), place);
                }
            },
        }
        Ok(())
    }

    fn list(&mut self, list: &List, Place { indent, flow, .. }: Place) -> Result<(), Error> {
        for (position, item) in list.items.iter().enumerate() {
            quoting::pad(self.out, if position == 0 { 0 } else { indent });
            self.out.push_str("- ");
            self.node(item, Place { indent: indent + 2, column: indent + 2, flow: flow || list.flow })?;
        }
        Ok(())
    }

    fn map(&mut self, map: &Map, Place { indent, flow, .. }: Place) -> Result<(), Error> {
        let inner = Place { indent: indent + 2, column: indent + 2, flow: flow || map.flow };
        for (position, (key, value)) in order::sorted(map, order::natural)?.into_iter().enumerate() {
            if indent > 0 {
                key.check_key(inner.flow)?;
            }
            quoting::pad(self.out, if position == 0 { 0 } else { indent });
            let text = self.text(Cow::Borrowed(&key.text), key.line)?;
            let traits = Traits::of(&text);
            if traits.multiline || text.len() > MAX_SIMPLE_KEY {
                self.out.push_str("? ");
                self.string(&text, traits, inner);
                quoting::pad(self.out, indent);
                self.out.push_str(": ");
                self.node(value, inner)?;
                continue;
            }
            let start = self.out.len();
            match traits.style(&text) {
                Style::Plain => self.out.push_str(&text),
                style => Line { out: self.out, indent, column: 0, width: usize::MAX }.quoted(&text, style),
            }
            if matches!(value, Node::Scalar(_)) || value.is_empty() {
                self.out.push_str(": ");
                self.node(value, Place { column: indent + self.out[start..].chars().count(), ..inner })?;
            } else {
                let indent = if matches!(value, Node::List(_)) { indent } else { indent + 2 };
                self.out.push_str(":\n");
                quoting::pad(self.out, indent);
                self.node(value, Place { indent, ..inner })?;
            }
        }
        Ok(())
    }

    fn text<'t>(&self, text: Cow<'t, str>, line: u32) -> Result<Cow<'t, str>, Error> {
        if self.exact && !text.bytes().fold(true, |plain, byte| plain & (byte < 0x7F)) {
            return reread_json(text, line);
        }
        Ok(text)
    }

    fn string(&mut self, text: &str, traits: Traits, place: Place) {
        let mut line = Line { out: self.out, indent: place.indent, column: place.column, width: WIDTH };
        match traits.style(text) {
            Style::Literal => return line.literal(text),
            Style::Plain => line.plain(text),
            style => line.quoted(text, style),
        }
        self.out.push('\n');
    }
}

/// A float that JSON writes as an integer is read back as one, if it fits.
fn float(value: f64) -> String {
    let integer = format_json_float(value).parse::<i128>().ok();
    match integer.filter(|integer| (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(integer)) {
        Some(integer) => integer.to_string(),
        None => format_float(value),
    }
}

/// Writes one string, keeping track of the column.
pub(super) struct Line<'a> {
    pub out: &'a mut String,
    pub indent: usize,
    pub column: usize,
    pub width: usize,
}

impl Line<'_> {
    fn put(&mut self, c: char) {
        self.out.push(c);
        self.column += 1;
    }

    fn fold(&mut self) {
        self.out.push('\n');
        self.start();
    }

    fn start(&mut self) {
        quoting::pad(self.out, self.indent);
        self.column = self.indent;
    }

    fn plain(&mut self, mut text: &str) {
        while let Some((line, rest)) = self.first_fold(text) {
            self.out.push_str(line);
            self.fold();
            text = rest;
        }
        self.out.push_str(text);
    }

    /// Splits at the first lone space past the width.
    fn first_fold<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        let room = (self.width + 1).saturating_sub(self.column);
        let skipped = if text.get(..room).is_some_and(str::is_ascii) { room } else { text.char_indices().nth(room)?.0 };
        let bytes = text.as_bytes();
        let lone = |&at: &usize| bytes[at] == b' ' && bytes[at - 1] != b' ' && bytes.get(at + 1) != Some(&b' ');
        let space = (skipped.max(1)..bytes.len()).find(lone)?;
        Some((&text[..space], &text[space + 1..]))
    }

    pub fn quoted(&mut self, text: &str, style: Style) {
        let double = style == Style::Double;
        let quote = if double { '"' } else { '\'' };
        // go-yaml tests the start of the string, not each character, for a byte order mark.
        let escape_all = text.starts_with('\u{FEFF}');
        self.put(quote);
        let (mut previous, mut rest) = (None, text.chars());
        while let Some(c) = rest.next() {
            if double && (escape_all || quoting::needs_escape(c)) {
                let start = self.out.len();
                quoting::escape(c, self.out);
                self.column += self.out.len() - start;
            } else if c == ' ' {
                self.space(previous, rest.as_str(), double);
            } else if is_break(c) {
                self.out.push(c);
                self.column = 0;
            } else {
                if !double && previous.is_some_and(is_break) {
                    self.start();
                }
                if !double && c == '\'' {
                    self.put(c);
                }
                self.put(c);
            }
            previous = Some(c);
        }
        self.put(quote);
    }

    fn space(&mut self, previous: Option<char>, rest: &str, double: bool) {
        let may_fold = self.column > self.width && previous.is_some_and(|c| c != ' ') && !rest.is_empty();
        match (may_fold, rest.starts_with(' ')) {
            (true, false) => self.fold(),
            (true, true) if double => {
                self.fold();
                self.put('\\');
            }
            _ => self.put(' '),
        }
    }

    pub fn literal(&mut self, text: &str) {
        self.out.push('|');
        quoting::block_header(text, '2', self.out);
        self.out.push('\n');
        let mut write = |line: &str| {
            if !line.starts_with(is_break) {
                quoting::pad(self.out, self.indent);
            }
            self.out.push_str(line);
        };
        if text.is_ascii() {
            text.split_inclusive('\n').for_each(&mut write);
        } else {
            text.split_inclusive(is_break).for_each(&mut write);
        }
        if !text.ends_with(is_break) {
            self.out.push('\n');
        }
    }
}
