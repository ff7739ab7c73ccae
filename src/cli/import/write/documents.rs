//! One object among the documents of a file.

use std::ops::Range;

use serde_json::Value;

use crate::cli::edit::rewrite;
use crate::cli::edit::syntax::Document;
use crate::cli::import::original::Identity;
use crate::cli::{Error, Result};

/// An editor's hint at the schema of a document, which is of no use without that document.
pub const SCHEMA_HINT: &str = "yaml-language-server:";

/// Where each document is, with the `---` before it.
fn ranges(text: &str) -> Vec<Range<usize>> {
    let is_marker = |at: &usize| {
        let rest = text[*at..].strip_prefix("---");
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
    };
    let markers = text.match_indices('\n').map(|(at, _)| at + 1).filter(is_marker);
    let cuts: Vec<_> = [0].into_iter().chain(markers).chain([text.len()]).collect();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// The document that holds the object, and where it is.
pub fn find(text: &str, object: &Identity) -> Result<(Document, Range<usize>)> {
    let parsed = |range: Range<usize>| Some((Document::parse(&text[range.clone()]).ok()?, range));
    let found =
        ranges(text).into_iter().filter_map(parsed).find(|(document, _)| Identity::of(&document.value) == *object);
    found.ok_or_else(|| Error::new("it is not a document of its own in its file"))
}

/// The text with the object changed, and nothing else.
pub fn edit(text: &str, object: &Identity, change: impl FnOnce(&mut Value)) -> Result<String> {
    let (document, range) = find(text, object)?;
    let mut wanted = document.value.clone();
    change(&mut wanted);
    Ok([&text[..range.start], &rewrite::to_hold(document, &wanted)?, &text[range.end..]].concat())
}

/// The text without the object, or `None` if neither an object nor a comment is left.
pub fn remove(text: &str, object: &Identity) -> Result<Option<String>> {
    let (_, range) = find(text, object)?;
    let rest = [&text[..range.start], &text[range.end..]].concat();
    let says_nothing =
        |line: &str| matches!(line.trim_matches([' ', '\u{feff}']), "" | "---") || line.contains(SCHEMA_HINT);
    Ok(Some(rest).filter(|rest| !rest.lines().all(says_nothing)))
}
