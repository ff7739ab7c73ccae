//! A new manifest as text, with the comments of what it was made from. A chart's values keep their layout too.

use std::ops::Range;

use serde_json::Value;

use super::documents::SCHEMA_HINT;
use crate::cli::edit::syntax::{Child, Document, Node, Shape};
use crate::cli::edit::{emit, rewrite};

/// Where a sync or a set has its values.
const VALUES: [&str; 2] = ["/spec/helm/values", "/spec/template/spec/helm/values"];
const GAP: &str = "values-go-here";
/// The fields that a sync calls otherwise, so that a comment stays with its value.
const RENAMED: [(&str, &str); 4] =
    [("tag", "version"), ("semver", "version"), ("targetRevision", "version"), ("url", "repo")];

struct Comment {
    text: String,
    /// The key of its line, or of the next.
    key: Option<String>,
    ends_line: bool,
}

/// `documents` are the original and then its sources and patches. The text is read back, so it is never wrong.
pub fn of(manifest: &Value, documents: &[Document]) -> String {
    let holds = |text: &String| Document::parse(text).is_ok_and(|document| document.value == *manifest);
    let plain = || with_comments(emit::block(manifest, 2), documents, None);
    let mut attempts = with_values(manifest, documents).into_iter().chain(std::iter::once_with(plain));
    attempts.find(holds).unwrap_or_else(|| yaml::to_yaml(manifest))
}

/// The manifest with the lines of the original's values in it, changed where a parent has patched them.
fn with_values(manifest: &Value, documents: &[Document]) -> Option<String> {
    let original = documents.first()?;
    let (field, value) = values_field(original.root.as_ref()?, &original.value)?;
    let (lines, body) = match value.as_str() {
        Some(text) => (text.to_owned(), None),
        None => {
            let body = original.line_end(field.head_end)..original.block_end(field);
            (without_foreign_aliases(original, field, value, body.clone())?, Some(body))
        }
    };
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let margin = lines.lines().find(|line| !line.trim().is_empty() && !line.trim().starts_with('#')).map(indent)?;
    let lines: Vec<_> = lines.lines().map(|line| line[indent(line).min(margin)..].to_owned()).collect();

    let mut frame = manifest.clone();
    *frame.pointer_mut(VALUES.into_iter().find(|at| manifest.pointer(at).is_some())?)? = GAP.into();
    let frame = with_comments(emit::block(&frame, 2), documents, body);
    let (before, after) = frame.split_once(&format!(" {GAP}"))?;
    let (rest_of_line, after) = after.split_once('\n')?;
    let column = indent(before.lines().last()?) + 2;
    let text = format!("{before}{rest_of_line}\n{}{after}", emit::indented(&lines, column));
    rewrite::to_hold(Document::parse(&text).ok()?, manifest).ok()
}

fn children(node: &Node) -> &[Child] {
    match &node.shape {
        Shape::Map(collection) | Shape::List(collection) => &collection.children,
        _ => &[],
    }
}

/// Each child with its value.
fn entries<'a>(node: &'a Node, value: &'a Value) -> impl Iterator<Item = (&'a Child, &'a Value)> {
    let at = |index: usize, child: &Child| child.key.as_ref().map_or(&value[index], |key| &value[key]);
    children(node).iter().enumerate().map(move |(index, child)| (child, at(index, child)))
}

/// A HelmRelease's `values`, or an Application's `valuesObject` or `values`.
fn values_field<'a>(node: &'a Node, value: &'a Value) -> Option<(&'a Child, &'a Value)> {
    let named = |key: &str| entries(node, value).find(|(child, _)| child.key.as_deref() == Some(key));
    let leads_there = |(child, _): &(&Child, &Value)| {
        matches!(child.key.as_deref(), None | Some("spec" | "template" | "source" | "sources" | "helm"))
    };
    let deeper =
        || entries(node, value).filter(leads_there).find_map(|(child, value)| values_field(&child.node, value));
    named("valuesObject").or_else(|| named("values")).or_else(deeper)
}

/// The text of `body`, in which an alias of an anchor outside it is written out.
fn without_foreign_aliases(document: &Document, field: &Child, value: &Value, body: Range<usize>) -> Option<String> {
    let mut aliases = Vec::new();
    walk(&field.node, value, &mut |node, value| {
        let anchor = document.slice(node.span.clone()).replacen('*', "&", 1);
        let is_defined = || document.slice(body.start..node.span.start).split_whitespace().any(|word| word == anchor);
        if matches!(node.shape, Shape::Alias) && !is_defined() {
            aliases.push((node.span.clone(), emit::flow(value, yaml::Style::Plain)));
        }
    });
    let mut text = document.slice(body.clone()).to_owned();
    for (span, value) in aliases.into_iter().rev() {
        text.replace_range(span.start.checked_sub(body.start)?..span.end - body.start, &value);
    }
    Some(text)
}

fn walk(node: &Node, value: &Value, visit: &mut impl FnMut(&Node, &Value)) {
    visit(node, value);
    entries(node, value).for_each(|(child, value)| walk(&child.node, value, visit));
}

fn key_of(line: &str) -> Option<&str> {
    let (key, _) = line.trim_start_matches([' ', '-']).split_once(':')?;
    Some(key).filter(|key| !key.starts_with('#'))
}

/// The comments of a document, except those in `skipped`.
fn comments(document: &Document, skipped: Option<&Range<usize>>) -> Vec<Comment> {
    let mut scalars = Vec::new();
    if let Some(root) = &document.root {
        walk(root, &document.value, &mut |node, _| {
            scalars.extend(children(node).is_empty().then(|| node.span.clone()))
        });
    }
    let mut found = Vec::new();
    let mut done = 0;
    for (at, _) in document.text.match_indices('#') {
        let before = document.slice(document.line_start(at)..at);
        let is_in_text = scalars.iter().chain(skipped).any(|span| span.contains(&at));
        if at < done || is_in_text || before.ends_with(|c: char| !c.is_whitespace()) {
            continue;
        }
        done = document.line_end(at);
        let own_key = key_of(before);
        let next = || document.slice(done..document.text.len()).lines().find(|line| !line.trim().starts_with('#'));
        let key = own_key.or_else(|| key_of(next()?)).map(String::from);
        found.push(Comment { text: document.slice(at..done).trim_end().into(), key, ends_line: own_key.is_some() });
    }
    found.retain(|comment| !comment.text.contains(SCHEMA_HINT));
    found
}

/// Puts each comment by the first line that has its key, or else at the top. Those in the original's `values` are left out.
fn with_comments(mut lines: Vec<String>, documents: &[Document], values: Option<Range<usize>>) -> String {
    let mut above = vec![String::new(); lines.len()];
    // The lines of a block scalar can look like fields.
    let plain = Document::parse(&emit::indented(&lines, 0)).ok();
    let mut fields = Vec::new();
    if let Some((document, root)) = plain.iter().find_map(|document| Some((document, document.root.as_ref()?))) {
        let line_of = |child: &Child| document.slice(0..child.start).matches('\n').count();
        walk(root, &document.value, &mut |node, _| {
            fields.extend(children(node).iter().filter_map(|child| Some((child.key.clone()?, line_of(child)))));
        });
    }
    let line_with = |key: &str| fields.iter().find(|(other, _)| other == key).map(|(_, line)| *line);
    let renamed = |key: &str| RENAMED.iter().find(|(old, _)| *old == key).and_then(|(_, new)| line_with(new));
    let all = documents.iter().enumerate().flat_map(|(at, one)| comments(one, values.as_ref().filter(|_| at == 0)));
    for Comment { text, key, ends_line } in all {
        let found = key.and_then(|key| line_with(&key).or_else(|| renamed(&key)));
        let at = found.unwrap_or(0);
        let (Some(line), Some(above)) = (lines.get_mut(at), above.get_mut(at)) else { continue };
        if ends_line && found.is_some() && !line.contains(" #") {
            *line += &format!(" {text}");
        } else {
            *above += &format!("{}{text}\n", &line[..line.len() - line.trim_start().len()]);
        }
    }
    above.iter().zip(&lines).map(|(above, line)| format!("{above}{line}\n")).collect()
}
