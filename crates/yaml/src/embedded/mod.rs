//! YAML that a string holds, read so that it can be changed and written again as kustomize does: with its comments,
//! anchors, aliases and tags.

mod comments;

use self::comments::{Comments, Sort};
use super::events::{Event, Events};
use super::source::Markup;
use super::{List, Map, Node, Scalar, Style, Tag, parse};

pub struct Embedded {
    /// An alias stands here as an empty list. Entries and items may be added.
    pub root: Node,
    /// Its one child is that of the root.
    markup: Markup,
}

impl Embedded {
    /// The first document, if it is a valid map or list.
    pub fn parse(text: &str) -> Option<Self> {
        // libyaml leaves a byte order mark out of its offsets, and reads U+0085 as a line feed.
        let text = text.trim_start_matches('\u{FEFF}').replace('\u{85}', "\n");
        let bytes = parse::repaired(text.as_bytes())?;
        let comments = Comments::find(std::str::from_utf8(&bytes).ok()?);
        Reader { events: Events::new(&bytes), comments, waiting: Markup::default() }.document()
    }

    /// To be called when a map, list or alias is overwritten. `address` is the positions on the way to it.
    pub fn forget(&mut self, address: &[usize]) {
        let root = self.markup.children.first_mut().map(|(_, root)| root);
        let markup = address.iter().fold(root, |markup, &position| Some(&mut markup?.children.get_mut(position)?.1));
        if let Some(markup) = markup {
            *markup = Markup::default();
        }
    }

    /// That of the document, whose one child is that of the root.
    pub fn markup(&self) -> &Markup {
        &self.markup
    }

    pub fn is_alias(&self, address: &[usize]) -> bool {
        address.iter().fold(self.markup.child(0).1, |markup, &position| markup.child(position).1).alias.is_some()
    }

    pub fn to_source(&self) -> String {
        self.root.to_marked_source(&self.markup)
    }
}

struct Reader<'a> {
    events: Events<'a>,
    comments: Comments,
    /// The comments that are due and that no node has taken yet.
    waiting: Markup,
}

/// The anchor and the tag, as they are written before a node.
fn properties(anchor: Option<&[u8]>, tag: Option<&[u8]>) -> String {
    let anchor = anchor.map(|name| format!("&{}", String::from_utf8_lossy(name)));
    let tag = tag.map(String::from_utf8_lossy).map(|tag| match tag.strip_prefix("tag:yaml.org,2002:") {
        Some(name) => format!("!!{name}"),
        None if tag.starts_with('!') => tag.into_owned(),
        None => format!("!<{tag}>"),
    });
    anchor.into_iter().chain(tag).collect::<Vec<_>>().join(" ")
}

impl Reader<'_> {
    fn document(mut self) -> Option<Embedded> {
        self.events.read().ok()?;
        self.events.read().ok()?;
        let (start, mut markup) = (self.events.range(), Markup::default());
        // Without `---`, what stands above the last blank line belongs to the document.
        if start.is_empty() {
            self.collect(start.start, true);
            let head = &mut self.waiting.head;
            if let Some(end) = head.strip_suffix('\n').map(str::len).or_else(|| head.rfind("\n\n")) {
                markup.head = head[..end].to_owned();
                *head = head[end..].trim_start_matches('\n').to_owned();
            }
        }
        let (root, own) = self.node(false)?.filter(|(root, _)| root.as_scalar().is_none())?;
        markup.children.push((Markup::default(), own));
        self.events.read().ok()?;
        let Markup { head, foot, .. } = self.take(self.events.range().start + 1);
        markup.foot = if foot.is_empty() { head } else { foot };
        Some(Embedded { root, markup })
    }

    /// Has the comments wait that are due before `reach`. The end of a block stops at a head.
    fn collect(&mut self, reach: usize, heads: bool) {
        let wanted = |sort| sort != Sort::Item && (heads || sort != Sort::Head);
        while let Some(comment) = self.comments.queue.pop_front_if(|next| next.due < reach && wanted(next.sort)) {
            let text = match comment.sort {
                Sort::Head | Sort::Item => &mut self.waiting.head,
                Sort::Line => &mut self.waiting.line,
                Sort::Foot => &mut self.waiting.foot,
            };
            text.extend([if text.is_empty() { "" } else { "\n" }, &comment.text]);
        }
    }

    fn take(&mut self, reach: usize) -> Markup {
        self.collect(reach, true);
        std::mem::take(&mut self.waiting)
    }

    /// `Some(None)` at the end of a map or a list. `item` says that a dash precedes the node.
    fn node(&mut self, item: bool) -> Option<Option<(Node, Markup)>> {
        memory::reserve(0).ok()?;
        let (node, properties, alias) = match self.events.read().ok()?.0 {
            Event::Scalar { text, style, tag, anchor } => {
                let mut scalar = parse::scalar(std::str::from_utf8(text).ok()?.into(), style, 0);
                let merge = (scalar.tag == Tag::Merge).then_some(&b"!!merge"[..]);
                let tag = tag.filter(|tag| *tag != b"!").or(merge);
                if tag.is_some() {
                    scalar.tag = Tag::Untyped;
                }
                (Node::from(scalar), properties(anchor, tag), None)
            }
            Event::Alias(name) => (Node::empty_list(), String::new(), Some(String::from_utf8_lossy(name).into_owned())),
            Event::Open { map, flow, tag, anchor } => {
                let properties = properties(anchor, tag);
                return self.collection(map, flow, item, properties).map(Some);
            }
            _ => return Some(None),
        };
        let written = alias.is_some()
            || node.as_scalar().is_some_and(|scalar| !scalar.text.is_empty() || scalar.style != Style::Plain);
        self.collect(self.events.range().end, true);
        let comments = if written { std::mem::take(&mut self.waiting) } else { Markup::default() };
        Some(Some((node, Markup { properties, alias, ..comments })))
    }

    fn collection(&mut self, map: bool, flow: bool, item: bool, properties: String) -> Option<(Node, Markup)> {
        let start = self.events.range();
        // Of the comments around an opening bracket, go-yaml keeps only the head.
        let mut head = if flow { self.take(start.end).head } else { String::new() };
        if item && !flow {
            self.collect(start.start, false);
            let own = self.comments.queue.pop_front_if(|next| next.sort == Sort::Item && next.due <= start.start);
            head = own.map(|comment| comment.text).unwrap_or_default();
        }
        let (mut entries, mut items, mut children) = (Vec::new(), Vec::new(), Vec::<(Markup, Markup)>::new());
        while let Some((node, mut first)) = self.node(!map && !flow)? {
            if !map {
                items.push(node);
                children.push((Markup::default(), first));
                continue;
            }
            // A foot that reaches a key is that of the entry above.
            if let Some((above, _)) = children.last_mut().filter(|_| !flow && !first.foot.is_empty()) {
                above.foot = std::mem::take(&mut first.foot);
            }
            let (value, mut second) = self.node(false)??;
            if first.foot.is_empty() {
                first.foot = std::mem::take(&mut second.foot);
            }
            entries.push((node.as_scalar().cloned().unwrap_or_else(|| Scalar::string("")), value));
            children.push((first, second));
        }
        let mut end = match (flow, map) {
            (true, _) => self.take(self.events.range().end),
            (false, true) => {
                let reach = self.comments.map_ends.pop_front()?;
                self.collect(reach, false);
                std::mem::take(&mut self.waiting)
            }
            (false, false) => Markup::default(),
        };
        if let Some((last, _)) = children.last_mut().filter(|_| !flow && !end.foot.is_empty()) {
            last.foot = std::mem::take(&mut end.foot);
        }
        let node =
            if map { Node::Map(Map { entries, flow, line: 0 }) } else { Node::List(List { items, flow, line: 0 }) };
        Some((node, Markup { head, properties, children, ..end }))
    }
}
