//! Tree to YAML that keeps key order, text and quoting, in the layout of go-yaml v3.

use super::quoting::{self, Traits};
use super::{Node, Scalar, Style, Tag, typing};

impl Node {
    /// One document that parses back to the same tree.
    pub fn to_source(&self) -> String {
        Writer { faithful: true, ..Writer::default() }.document(self, &NO_MARKUP)
    }

    /// As go-yaml writes it, which not all text survives. `markup` is that of the document, with the root's
    /// as its child.
    pub(super) fn to_marked_source(&self, markup: &Markup) -> String {
        Writer::default().document(self, markup)
    }

    /// Likewise with go-yaml's own indentation, which sops keeps: by four, and lists too.
    pub fn to_wide_source(&self, markup: &Markup) -> String {
        Writer { wide: true, ..Writer::default() }.document(self, markup)
    }
}

/// What the source says about a node beyond its value.
#[derive(Default)]
pub struct Markup {
    /// The comments above it, at the end of its line, and below it.
    pub head: String,
    pub line: String,
    pub foot: String,
    /// Its anchor and its tag.
    pub properties: String,
    /// The node is an alias of this name.
    pub alias: Option<String>,
    /// For each entry, of its key and of its value. An item is a value.
    pub children: Vec<(Markup, Markup)>,
}

static NO_MARKUP: Markup = Markup {
    head: String::new(),
    line: String::new(),
    foot: String::new(),
    properties: String::new(),
    alias: None,
    children: Vec::new(),
};

impl Markup {
    pub fn child(&self, position: usize) -> (&Self, &Self) {
        self.children.get(position).map_or((&NO_MARKUP, &NO_MARKUP), |(key, value)| (key, value))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Block,
    Key,
    Flow,
}

#[derive(Default)]
struct Writer<'a> {
    out: String,
    /// Text must read back unchanged, even if it is folded or starts with a tab.
    faithful: bool,
    /// What is below a key starts at the next multiple of four columns.
    wide: bool,
    /// A dash has just been written, so its item goes on in this line.
    after_dash: bool,
    /// Where the last opening bracket ends.
    opened_at: usize,
    /// A foot has just been written at this indentation. A blank line parts it from a next line that has the same.
    foot_indent: Option<usize>,
    /// The head of a value, which has no place of its own and goes above the next key or item.
    late_head: &'a str,
    /// Likewise the comment after a key whose value has one too, which goes to the next value without one.
    late_line: &'a str,
}

/// Whether the node's entries or items get lines of their own.
fn is_block(node: &Node) -> bool {
    match node {
        Node::Scalar(_) => false,
        Node::List(list) => !list.flow && !list.items.is_empty(),
        Node::Map(map) => !map.flow && !map.entries.is_empty(),
    }
}

fn or<'a>(comment: &'a str, other: &'a str) -> &'a str {
    if comment.is_empty() { other } else { comment }
}

impl<'a> Writer<'a> {
    fn document(mut self, root: &Node, markup: &'a Markup) -> String {
        if !markup.head.is_empty() {
            self.comment(&markup.head, 0);
            self.out.push('\n');
        }
        let own = markup.child(0).1;
        self.comment(&own.head, 0);
        self.node(root, own, &own.line, 0);
        self.foot(&own.foot, 0);
        self.foot_indent = Some(0);
        self.comment(&markup.foot, 0);
        self.end_line();
        self.out
    }

    fn at_line_start(&self) -> bool {
        self.out.is_empty() || self.out.ends_with('\n')
    }

    fn end_line(&mut self) {
        if !self.at_line_start() {
            self.out.push('\n');
        }
    }

    fn start_line(&mut self, indent: usize) {
        if self.after_dash {
            return self.word("");
        }
        self.end_line();
        if self.foot_indent.take() == Some(indent) {
            self.out.push('\n');
        }
        quoting::pad(&mut self.out, indent);
    }

    /// Writes text, with a space before it where one is needed.
    fn word(&mut self, text: &str) {
        if !self.at_line_start() && !self.out.ends_with(' ') && self.opened_at != self.out.len() {
            self.out.push(' ');
        }
        self.out.push_str(text);
        self.after_dash = false;
    }

    fn comment(&mut self, text: &str, indent: usize) {
        for line in text.split_terminator('\n') {
            if !line.is_empty() {
                self.start_line(indent);
            }
            self.out.extend([line, "\n"]);
        }
    }

    fn head(&mut self, text: &'a str, indent: usize) {
        let late = std::mem::take(&mut self.late_head);
        self.comment(or(text, late), indent);
    }

    fn foot(&mut self, text: &str, indent: usize) {
        if !text.is_empty() {
            self.after_dash = false;
            self.comment(text, indent);
            self.foot_indent = Some(indent);
        }
    }

    fn line_comment(&mut self, text: &str, indent: usize) {
        if !text.is_empty() {
            let (first, more) = text.split_once('\n').unwrap_or((text, ""));
            self.word(first);
            self.out.push('\n');
            self.comment(more, indent);
        }
    }

    /// Goes on where the output stands. `indent` is for the node's further lines, and `comment` ends its first.
    fn node(&mut self, node: &Node, markup: &'a Markup, comment: &'a str, indent: usize) {
        match node {
            Node::Scalar(scalar) => match style(scalar, Place::Block, self.faithful) {
                style @ (Style::Literal | Style::Folded) => {
                    self.properties(markup, tag(scalar));
                    return self.block_scalar(scalar, style, comment, indent.max(2));
                }
                Style::Single if scalar.text.contains('\n') => {
                    self.properties(markup, tag(scalar));
                    self.quoted_lines(scalar, indent.max(2));
                }
                _ => self.scalar(scalar, markup, Place::Block),
            },
            _ if !is_block(node) => self.flow(node, markup, indent.max(2)),
            Node::List(list) => {
                self.properties(markup, "");
                for (position, item) in list.items.iter().enumerate() {
                    let own = markup.child(position).1;
                    self.head(&own.head, indent);
                    self.start_line(indent);
                    self.out.push('-');
                    self.after_dash = true;
                    self.node(item, own, &own.line, indent + 2);
                    self.after_dash = false;
                    self.foot(&own.foot, indent);
                }
            }
            Node::Map(map) => {
                self.properties(markup, "");
                for (position, (key, value)) in map.entries.iter().enumerate() {
                    self.entry(key, value, markup.child(position), indent);
                }
                self.head("", indent);
                self.late_line = or(comment, self.late_line);
                return;
            }
        }
        self.line_comment(comment, indent.saturating_sub(2));
    }

    fn entry(&mut self, key: &Scalar, value: &Node, (of_key, of_value): (&'a Markup, &'a Markup), indent: usize) {
        self.head(&of_key.head, indent);
        self.start_line(indent);
        let long = key.text.len() > 128;
        if long {
            self.out.push('?');
            self.scalar(key, of_key, Place::Key);
            self.start_line(indent);
        } else {
            self.scalar(key, of_key, Place::Key);
        }
        self.out.push(':');
        self.late_line = or(&of_key.line, self.late_line);
        self.late_head = &of_value.head;
        let mut comment = of_value.line.as_str();
        if is_block(value) {
            let own = std::mem::take(&mut self.late_line);
            self.line_comment(own, indent);
        } else if value.as_scalar().is_some() && comment.is_empty() {
            comment = std::mem::take(&mut self.late_line);
        }
        // Below a long key the colon stands alone, and a block follows it as it does a dash.
        self.after_dash = long && !self.at_line_start();
        let indentless = is_block(value) && value.as_list().is_some() && !long;
        let narrow = if indentless { indent } else { indent + 2 };
        self.node(value, of_value, comment, if self.wide { (indent + 1).next_multiple_of(4) } else { narrow });
        self.after_dash = false;
        self.foot(&of_value.foot, indent);
        self.foot(&of_key.foot, indent);
    }

    fn flow(&mut self, node: &Node, markup: &'a Markup, indent: usize) {
        let (count, [open, close]) = match node {
            Node::Scalar(scalar) => return self.scalar(scalar, markup, Place::Flow),
            _ if let Some(name) = &markup.alias => return self.word(&format!("*{name}")),
            Node::List(list) => (list.items.len(), ["[", "]"]),
            Node::Map(map) => (map.entries.len(), ["{", "}"]),
        };
        self.properties(markup, "");
        self.word(open);
        self.opened_at = self.out.len();
        for position in 0..count {
            let (of_key, own) = markup.child(position);
            let entry = node.entries().get(position);
            self.head(if entry.is_some() { &of_key.head } else { &own.head }, indent);
            if self.at_line_start() {
                self.start_line(indent);
            }
            if let Some((key, _)) = entry {
                self.scalar(key, of_key, Place::Flow);
                self.out.push(':');
            }
            self.flow(entry.map_or_else(|| &node.items()[position], |(_, value)| value), own, indent + 2);
            let comments: [&str; 4] = [&own.line, &own.foot, &of_key.foot, entry.map_or("", |_| &markup.foot)];
            if position + 1 < count || comments.iter().any(|comment| !comment.is_empty()) {
                self.out.push(',');
            }
            self.line_comment(&own.line, indent);
            self.foot(&own.foot, indent);
            self.foot(&of_key.foot, indent);
        }
        if self.at_line_start() && node.as_list().is_some() {
            self.start_line(indent - 2);
        }
        self.out.push_str(close);
    }

    /// `implied` is the tag that a scalar needs if it was written without one.
    fn properties(&mut self, markup: &Markup, implied: &str) {
        for property in [&markup.properties, implied].into_iter().filter(|property| !property.is_empty()) {
            self.word(property);
        }
    }

    fn scalar(&mut self, scalar: &Scalar, markup: &Markup, place: Place) {
        if let Some(name) = &markup.alias {
            return self.word(&format!("*{name}"));
        }
        self.properties(markup, tag(scalar));
        match style(scalar, place, self.faithful) {
            Style::Plain if scalar.text.is_empty() => {}
            Style::Plain => self.word(&scalar.text),
            Style::Single => self.word(&format!("'{}'", scalar.text.replace('\'', "''"))),
            _ => {
                self.word("\"");
                for c in scalar.text.chars() {
                    if quoting::needs_escape(c) { quoting::escape(c, &mut self.out) } else { self.out.push(c) }
                }
                self.out.push('"');
            }
        }
    }

    /// In single quotes, each run of line breaks is written with one more.
    fn quoted_lines(&mut self, scalar: &Scalar, indent: usize) {
        self.word("'");
        let mut after_break = false;
        for c in scalar.text.replace('\'', "''").chars() {
            match (after_break, c == '\n') {
                (false, true) => self.out.push('\n'),
                (true, false) => quoting::pad(&mut self.out, indent),
                _ => {}
            }
            self.out.push(c);
            after_break = c == '\n';
        }
        self.out.push('\'');
    }

    fn block_scalar(&mut self, scalar: &Scalar, style: Style, comment: &str, indent: usize) {
        self.word(if style == Style::Literal { "|" } else { ">" });
        quoting::block_header(&scalar.text, if self.wide { '4' } else { '2' }, &mut self.out);
        self.line_comment(comment, indent - 2);
        self.end_line();
        let (text, body) = (&scalar.text, scalar.text.trim_start_matches('\n'));
        let folds = |line: &str| style == Style::Folded && !line.is_empty() && !quoting::is_indented(line);
        let mut after_folding_line = false;
        for whole in text.split_inclusive('\n') {
            let line = whole.trim_end_matches('\n');
            if !line.is_empty() {
                // A single break between two such lines would read as a space.
                self.out.push_str(if after_folding_line && folds(line) && self.faithful { "\n" } else { "" });
                after_folding_line = folds(line);
                quoting::pad(&mut self.out, indent);
            }
            self.out.extend([line, "\n"]);
            if !self.faithful && style == Style::Folded && line != whole && quoting::doubles_break(body, line) {
                self.out.push('\n');
            }
        }
    }
}

/// The tag to write, where the text alone would read as another type.
fn tag(scalar: &Scalar) -> &'static str {
    match scalar.tag {
        Tag::Untyped | Tag::Str | Tag::Merge | Tag::Other => "",
        tag if tag == typing::resolve(&scalar.text).tag() && scalar.style != Style::Tagged => "",
        Tag::Null => "!!null",
        Tag::Bool => "!!bool",
        Tag::Int => "!!int",
        Tag::Float => "!!float",
        Tag::Timestamp => "!!timestamp",
        Tag::Binary => "!!binary",
    }
}

/// The scalar's own style, or the nearest that can hold its text here.
fn style(scalar: &Scalar, place: Place, faithful: bool) -> Style {
    let (text, traits) = (scalar.text.as_str(), Traits::of(&scalar.text));
    let string = matches!(scalar.tag, Tag::Str | Tag::Other);
    let block = place == Place::Block
        && traits.block_in_v3()
        && !text.is_empty()
        && !(faithful && text.starts_with('\t'))
        && !text.contains(['\u{2028}', '\u{2029}']);
    let flow_syntax = place == Place::Flow && text.contains([',', '?', ':', '[', ']', '{', '}']);
    match if scalar.style == Style::Tagged { Style::Plain } else { scalar.style } {
        Style::Literal | Style::Folded if block => scalar.style,
        Style::Plain if block && traits.multiline => Style::Literal,
        Style::Plain if string && (text == "<<" || typing::resolve(text).tag() != Tag::Str) => Style::Double,
        Style::Plain if traits.plain() && !flow_syntax && (place == Place::Block || !text.is_empty()) => Style::Plain,
        Style::Single if block && traits.single() => Style::Single,
        Style::Plain | Style::Single if traits.single() && !traits.multiline => Style::Single,
        _ => Style::Double,
    }
}
