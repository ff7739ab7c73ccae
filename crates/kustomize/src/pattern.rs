//! Go regular expressions. Most in a kustomization are plain names, which are matched without compiling anything.

use compact_str::CompactString;
use dialect::regexp::translate;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Hir, HirKind, Look};

use super::index::Key;
use super::{Error, Result};

/// Matches a whole text. An empty pattern matches every text.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// Characters that stand for themselves, but for `.`; `open` if `.*` follows.
    Simple {
        text: String,
        open: bool,
    },
    Regex(Regex),
}

const SPECIAL: [char; 13] = ['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$'];

/// Whether `.` is the only special character in the pattern.
pub fn is_simple(pattern: &str) -> bool {
    !pattern.contains(SPECIAL)
}

/// What is left of `text` after a simple pattern has matched its start.
pub fn strip_simple<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    let mut rest = text.chars();
    let fits = pattern.chars().all(|wanted| rest.next().is_some_and(|c| c == wanted || wanted == '.' && c != '\n'));
    fits.then_some(rest.as_str())
}

/// `shown` is the part of the pattern that the user wrote.
pub fn compile(pattern: &str, shown: &str) -> Result<Regex> {
    memory::reserve(0)?;
    let invalid = |_| Error::new(format!("{shown:?} is not a valid regular expression; `.*` stands for any text"));
    RegexBuilder::new(&translate(pattern)).size_limit(1 << 20).build().map_err(invalid)
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let stem = pattern.strip_suffix(".*");
        if is_simple(stem.unwrap_or(pattern)) {
            let open = stem.is_some() || pattern.is_empty();
            return Ok(Self::Simple { text: stem.unwrap_or(pattern).to_owned(), open });
        }
        compile(&format!("^(?:{pattern})$"), pattern).map(Self::Regex)
    }

    pub fn matches(&self, candidate: &str) -> bool {
        match self {
            Self::Simple { text, open } => strip_simple(text, candidate).is_some_and(|rest| *open || rest.is_empty()),
            Self::Regex(regex) => regex.is_match(candidate),
        }
    }

    /// The one text that matches, if there is only one.
    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Simple { text, open: false } if !text.contains('.') => Some(text),
            _ => None,
        }
    }

    /// Texts of which one starts every matching text, if there are such.
    pub fn starts(&self) -> Option<Vec<Key>> {
        match self {
            _ if let Some(text) = self.literal() => Some(vec![Key::Whole(text.into())]),
            Self::Simple { text, .. } => keys(text.split('.').take(1).map(CompactString::from)),
            Self::Regex(regex) => keys(literals(regex, ExtractKind::Prefix)?.into_iter()),
        }
    }

    /// Texts that every matching text holds somewhere.
    pub fn parts(&self) -> Vec<CompactString> {
        let Self::Regex(regex) = self else { return Vec::new() };
        let Ok(HirKind::Concat(parts)) = regex_syntax::parse(regex.as_str()).map(Hir::into_kind) else {
            return Vec::new();
        };
        let literal = |part: &Hir| match part.kind() {
            HirKind::Literal(literal) => CompactString::from_utf8(&literal.0).ok(),
            _ => None,
        };
        parts.iter().filter_map(literal).take(16).collect()
    }

    /// Like [`Pattern::starts`], for matching texts read backwards.
    pub fn ends(&self) -> Option<Vec<Key>> {
        let backwards = |text: &str| text.chars().rev().collect();
        match self {
            Self::Simple { open: true, .. } => None,
            Self::Simple { text, .. } => keys(text.rsplit('.').take(1).map(backwards)),
            Self::Regex(regex) => keys(literals(regex, ExtractKind::Suffix)?.iter().map(|text| backwards(text))),
        }
    }
}

fn literals(regex: &Regex, kind: ExtractKind) -> Option<Vec<CompactString>> {
    let tree = regex_syntax::parse(regex.as_str()).ok()?;
    // A pattern such as `a)|(b` breaks out of the anchors that it was put between.
    let about = tree.properties();
    (about.look_set_prefix().contains(Look::Start) && about.look_set_suffix().contains(Look::End)).then_some(())?;
    let found = Extractor::new().kind(kind).extract(&tree);
    found.literals()?.iter().map(|literal| CompactString::from_utf8(literal.as_bytes()).ok()).collect()
}

/// An empty start would narrow nothing.
fn keys(starts: impl Iterator<Item = CompactString>) -> Option<Vec<Key>> {
    starts.map(|start| (!start.is_empty()).then_some(Key::Start(start))).collect()
}
