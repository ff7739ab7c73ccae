//! Which of a server's refs a reference means.

use super::ObjectId;
use super::protocol::Ref;
use crate::source::error::quote;
use crate::source::{Error, ErrorKind, Reference};
use dialect::range::{Range, tag_version};

pub const BRANCHES: &str = "refs/heads/";
pub const TAGS: &str = "refs/tags/";

/// An object to fetch, and the full name of the ref that points to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub name: Option<String>,
    pub id: ObjectId,
}

/// A [`Reference`] that has been checked.
pub enum Selector<'a> {
    Commit(ObjectId),
    /// The first of `candidates` that exists.
    Names {
        candidates: Vec<String>,
        missing: String,
    },
    Highest {
        range: Range,
        text: &'a str,
    },
}

impl Reference {
    pub(super) fn selector(&self) -> Result<Selector<'_>, Error> {
        let names = |what: &str, name: &str, prefixes: &[&str]| {
            if name.is_empty() || name.len() > 1024 || name.contains(|c: char| c == ' ' || c.is_control()) {
                return Err(Error::invalid(format!("{:?} is not a valid {what} name", quote(name))));
            }
            let candidates = prefixes.iter().map(|prefix| format!("{prefix}{name}")).collect();
            Ok(Selector::Names { candidates, missing: format!("{what} {name:?} does not exist") })
        };
        match self {
            Self::Head => Ok(Selector::Names {
                candidates: vec!["HEAD".into()],
                missing: "the repository is empty or its default branch does not exist; name a branch".into(),
            }),
            Self::Branch(name) => names("branch", name.strip_prefix(BRANCHES).unwrap_or(name), &[BRANCHES]),
            Self::Tag(name) => names("tag", name.strip_prefix(TAGS).unwrap_or(name), &[TAGS]),
            Self::Semver(text) => Ok(Selector::Highest { range: crate::source::request::parse_range(text)?, text }),
            Self::Digest(_) | Self::Chart { .. } => Err(Error::invalid("ref.digest needs an oci:// URL")),
            Self::Commit(id) => ObjectId::parse(id)
                .map(Selector::Commit)
                .ok_or_else(|| Error::invalid(format!("commit {:?} is not an id of 40 hex digits", quote(id)))),
            Self::Named(name) => match ObjectId::parse(name) {
                Some(id) => Ok(Selector::Commit(id)),
                None => names("ref", name, &["", "refs/", TAGS, BRANCHES]),
            },
        }
    }
}

impl Selector<'_> {
    /// What the names of the refs that matter start with.
    pub fn prefixes(&self) -> Vec<&str> {
        match self {
            // No ref matters, and an empty list would ask for all of them.
            Self::Commit(_) => vec!["HEAD"],
            Self::Names { candidates, .. } => candidates.iter().map(String::as_str).collect(),
            Self::Highest { .. } => vec![TAGS],
        }
    }

    /// One target, or all tags that name the highest version. As in Flux, the newest commit decides among those.
    pub fn select(&self, refs: &[Ref]) -> Result<Vec<Target>, Error> {
        let (found, missing) = match self {
            Self::Commit(id) => return Ok(vec![Target { name: None, id: *id }]),
            Self::Names { candidates, missing } => {
                let first = candidates.iter().find_map(|name| refs.iter().find(|found| found.name == *name));
                (Vec::from_iter(first), missing.clone())
            }
            Self::Highest { range, text } => {
                (highest(refs, range), format!("no tag is a version in the range {text:?}"))
            }
        };
        if found.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, missing));
        }
        let name = |found: &Ref| found.points_to.as_ref().unwrap_or(&found.name).clone();
        Ok(found.into_iter().map(|found| Target { name: Some(name(found)), id: found.id }).collect())
    }
}

/// Versions that differ only in build metadata or in spelling are equal.
fn highest<'a>(refs: &'a [Ref], range: &Range) -> Vec<&'a Ref> {
    let versions = refs.iter().filter_map(|found| Some((tag_version(found.name.strip_prefix(TAGS)?)?, found)));
    let versions: Vec<_> = versions.filter(|(version, _)| range.contains(version)).collect();
    let top = versions.iter().map(|(version, _)| version).max();
    let ties = versions.iter().filter(|(version, _)| top.is_some_and(|top| top.cmp_precedence(version).is_eq()));
    ties.map(|(_, found)| *found).collect()
}
