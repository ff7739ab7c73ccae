//! Between YAML with its comments and the tree, where a comment is an item of its own.

use super::Error;
use super::tree::{Item, Tree};
use yaml::{Embedded, List, Map, Markup, Node, Scalar};

/// A document without its comments.
pub fn read_values(document: &Node) -> Result<Vec<Item>, Error> {
    read_items(document, &Markup::default(), true)
}

/// The documents of a file that sops wrote, unless it has something that sops never writes, such as an alias.
pub fn read(text: &str, documents: &[Node]) -> Option<Vec<Vec<Item>>> {
    // Each value gets room for six comments.
    memory::reserve(documents.iter().map(|document| 16 * document.weight()).sum()).ok()?;
    let text = text.replace("\r\n", "\n");
    let pieces: Vec<_> = text.split_inclusive("\n---\n").map(|piece| piece.trim_end_matches("---\n")).collect();
    let read = |(piece, document): (&&str, &Node)| {
        let embedded = Embedded::parse(piece).filter(|embedded| embedded.root.weight() == document.weight())?;
        let markup = embedded.markup();
        let mut items: Vec<_> = comments(&markup.head, false).collect();
        items.extend(read_items(document, markup.child(0).1, true).ok()?);
        items.extend(comments(&markup.foot, false));
        Some(items)
    };
    (pieces.len() == documents.len()).then(|| pieces.iter().zip(documents).map(read).collect())?
}

fn comments(lines: &str, inline: bool) -> impl Iterator<Item = Item> {
    lines.lines().filter_map(move |line| Some(Item::Comment { text: line.strip_prefix('#')?.into(), inline }))
}

/// The comments of a map or list itself go inside it if it `owns` them, and else its parent has taken them.
fn read_items(node: &Node, markup: &Markup, owns: bool) -> Result<Vec<Item>, Error> {
    let own = |lines| comments(if owns { lines } else { "" }, false);
    let mut items: Vec<_> = own(&markup.head).chain(own(&markup.line)).collect();
    let keyed = node.entries().iter().map(|(key, value)| (key.text.as_str(), value));
    for (position, (key, child)) in keyed.chain(node.items().iter().map(|item| ("", item))).enumerate() {
        memory::reserve(0)?;
        let (of_key, of_value) = markup.child(position);
        let child_owns = node.as_map().is_some() && child.as_scalar().is_none();
        let taken = |lines, inline| comments(if child_owns { "" } else { lines }, inline);
        items.extend(comments(&of_key.head, false).chain(comments(&of_key.line, false)));
        items.extend(taken(&of_value.head, false).chain(taken(&of_value.line, true)));
        let value = match child {
            Node::Map(_) => Tree::Map(read_items(child, of_value, child_owns)?),
            Node::List(_) => Tree::List(read_items(child, of_value, child_owns)?),
            Node::Scalar(scalar) => Tree::Scalar(scalar.clone()),
        };
        items.push(Item::Entry { key: key.into(), value });
        items.extend(taken(&of_value.foot, false).chain(comments(&of_key.foot, false)));
    }
    items.extend(own(&markup.foot));
    Ok(items)
}

/// A document as sops prints it.
pub fn write(document: &[Item]) -> Result<String, Error> {
    let (node, markup) = lay_out(document, true)?;
    Ok(node.to_wide_source(&Markup { children: vec![(Markup::default(), markup)], ..Markup::default() }))
}

/// A document for a build to read: every value comes back as it is, which sops's own layout does not promise.
pub fn write_values(document: &[Item]) -> Result<String, Error> {
    Ok(lay_out(document, true)?.0.to_source())
}

/// Gives each comment to the value after it. Those before the first value go to the map or list itself, and those after
/// the last one below that.
fn lay_out(items: &[Item], is_map: bool) -> Result<(Node, Markup), Error> {
    let (mut markup, mut entries) = (Markup::default(), Vec::new());
    let (mut above, mut beside) = (Vec::new(), Vec::new());
    let join = |lines: &mut Vec<String>| std::mem::take(lines).join("\n");
    for item in items {
        memory::reserve(0)?;
        let (key, value) = match item {
            Item::Entry { key, value } => (key, value),
            Item::Comment { text, inline } => {
                if *inline { &mut beside } else { &mut above }.push(format!("#{text}"));
                continue;
            }
        };
        if entries.is_empty() {
            markup.head = join(&mut above);
        }
        let (node, mut of_value) = match value {
            Tree::Map(items) => lay_out(items, true)?,
            Tree::List(items) => lay_out(items, false)?,
            // go-yaml takes this text for a merge key wherever it stands.
            Tree::Scalar(scalar) if scalar.text == "<<" => {
                (Scalar::untyped("<<").into(), Markup { properties: "!!merge".into(), ..Markup::default() })
            }
            Tree::Scalar(scalar) => (scalar.as_go_value().into(), Markup::default()),
        };
        let mut of_key = Markup::default();
        let first = if is_map { &mut of_key } else { &mut of_value };
        above.extend(Some(std::mem::take(&mut first.head)).filter(|head| !head.is_empty()));
        first.head = join(&mut above);
        of_value.line = join(&mut beside);
        entries.push((Scalar::string(key).as_go_value(), node));
        markup.children.push((of_key, of_value));
    }
    above.append(&mut beside);
    match markup.children.last_mut() {
        Some((of_key, _)) if is_map => of_key.foot = join(&mut above),
        Some((_, of_value)) => of_value.foot = join(&mut above),
        None => markup.head = join(&mut above),
    }
    if is_map {
        return Ok((Node::Map(Map { entries, ..Map::default() }), markup));
    }
    Ok((Node::List(List { items: entries.into_iter().map(|(_, item)| item).collect(), ..List::default() }), markup))
}
