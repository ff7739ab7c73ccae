//! The INI format, as sops writes it. Each section is a map, whose first item is its comment. A key's comment stands
//! above it in the file, and after it in the tree.

use super::Error;
use super::tree::{Item, Tree, entries};

/// Holds the keys above the first header.
const DEFAULT: &str = "DEFAULT";
const TRIPLE: &str = "\"\"\"";

pub fn read(text: &str) -> Result<Vec<Item>, Error> {
    let mut sections = vec![(DEFAULT, Vec::new())];
    let mut comment = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next().map(str::trim_start) {
        memory::reserve(0)?;
        if line.starts_with([';', '#']) {
            comment.push(line.trim_end());
            continue;
        }
        if let Some(header) = line.strip_prefix('[') {
            sections.push((header.rsplit_once(']').ok_or(Error::Changed)?.0, Vec::new()));
        } else if line.is_empty() {
            continue;
        } else {
            let entry = entry(line, &mut lines).ok_or(Error::Changed)?;
            sections.last_mut().into_iter().for_each(|(_, items)| items.push(Item::string(entry.0, &entry.1)));
        }
        let text = std::mem::take(&mut comment).join("\n");
        if let (Some(mark), Some((_, items))) = (text.chars().next(), sections.last_mut()) {
            items.push(Item::comment(text.trim_start_matches([mark, ' '])));
        }
    }
    Ok(sections.into_iter().map(|(name, items)| Item::Entry { key: name.into(), value: Tree::Map(items) }).collect())
}

/// A key and its value, which can go on in further `lines`.
fn entry<'a>(line: &'a str, lines: &mut impl Iterator<Item = &'a str>) -> Option<(&'a str, String)> {
    let (key, rest) = match [TRIPLE, "`"].into_iter().find(|quote| line.starts_with(quote)) {
        Some(quote) => {
            line[quote.len()..].split_once(quote).and_then(|(key, rest)| Some((key, rest.split_once('=')?.1)))?
        }
        None => line.split_once('=')?,
    };
    let rest = rest.trim_start();
    let Some(quote) = [TRIPLE, "`"].into_iter().find(|quote| rest.starts_with(quote)) else {
        let rest = rest.trim_end();
        let inside = |quote| rest.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
        return Some((key.trim(), inside('"').or(inside('\'')).unwrap_or(rest).into()));
    };
    let mut value = String::new();
    for line in [&rest[quote.len()..]].into_iter().chain(lines) {
        if let Some((last, _)) = line.rsplit_once(quote) {
            return Some((key.trim(), value + last));
        }
        value.extend([line, "\n"]);
    }
    None
}

/// `None` unless the document is a map of maps of single values.
pub fn write(document: &[Item]) -> Option<String> {
    let mut sections = Vec::new();
    for (position, (name, section)) in entries(document).enumerate() {
        let Tree::Map(items) = section else { return None };
        let mut text = comment(items.first());
        if position > 0 || name != DEFAULT {
            text += &format!("[{name}]\n");
        } else if entries(items).next().is_none() {
            continue;
        }
        let width = entries(items).map(|(key, _)| quote_key(key).len()).max().unwrap_or(0);
        for (position, item) in items.iter().enumerate() {
            let Item::Entry { key, value } = item else { continue };
            memory::reserve(0).ok()?;
            let key = quote_key(key);
            let padding = " ".repeat(width - key.len());
            text += &format!("{}{key}{padding} = {}\n", comment(items.get(position + 1)), quote_value(value.text()?));
        }
        sections.push(text);
    }
    Some(sections.join("\n"))
}

/// The lines of an item that is a comment.
fn comment(item: Option<&Item>) -> String {
    let Some(Item::Comment { text, .. }) = item else { return String::new() };
    let line = |line: &str| match line.strip_prefix([';', '#']) {
        Some(rest) => format!("{} {}\n", &line[..1], rest.trim()),
        None => format!("; {}\n", line.trim()),
    };
    text.lines().map(line).collect()
}

fn quote_key(key: &str) -> String {
    match key {
        _ if key.contains(['"', '=', ':']) => format!("`{key}`"),
        _ if key.contains('`') => format!("{TRIPLE}{key}{TRIPLE}"),
        _ => key.into(),
    }
}

fn quote_value(value: String) -> String {
    match value {
        _ if value.contains(['\n', '`']) => format!("{TRIPLE}{value}{TRIPLE}"),
        _ if value.contains(['#', ';']) => format!("`{value}`"),
        _ if value.trim() != value => format!("\"{value}\""),
        _ => value,
    }
}
