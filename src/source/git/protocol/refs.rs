//! Reading what a server says about itself and its refs.

use std::io::Read;

use super::packet::{Packets, unexpected};
use crate::source::error::quote;
use crate::source::{Error, ObjectId};

/// The most bytes of refs that are read from a server: about a million refs.
const LISTING_LIMIT: u64 = 64 << 20;

pub struct Ref {
    pub name: String,
    pub id: ObjectId,
    /// The branch that `HEAD` stands for.
    pub points_to: Option<String>,
}

#[derive(Default)]
pub struct Capabilities {
    pub version_2: bool,
    words: Vec<String>,
}

impl Capabilities {
    pub fn has(&self, name: &str) -> bool {
        self.words.iter().any(|word| word == name)
    }
}

/// The lines up to a flush, within the limit.
struct Listing<R> {
    packets: Packets<R>,
    bytes: u64,
}

impl<R: Read> Listing<R> {
    fn new(input: R) -> Self {
        Self { packets: Packets::new(input), bytes: 0 }
    }

    fn next(&mut self) -> Result<Option<String>, Error> {
        let line = self.packets.next_line()?;
        // A short line costs as much to keep as one with an id in it.
        self.bytes += line.as_ref().map_or(0, |line| line.len().max(64) as u64);
        if self.bytes > LISTING_LIMIT { Err(Error::too_large("the list of refs", LISTING_LIMIT)) } else { Ok(line) }
    }
}

/// A server's first words. Before version 2 they include every ref, of which those under `prefixes` are kept.
pub fn read_greeting(input: impl Read, prefixes: &[&str]) -> Result<(Capabilities, Vec<Ref>), Error> {
    let mut listing = Listing::new(input);
    let mut line = listing.next()?;
    if line.as_ref().is_some_and(|line| line.starts_with("# service=")) {
        while listing.next()?.is_some() {}
        line = listing.next()?;
    }
    let mut capabilities = Capabilities::default();
    let mut refs = Vec::new();
    while let Some(text) = line {
        if text.starts_with("version ") {
            capabilities.version_2 = text == "version 2";
        } else if capabilities.version_2 {
            capabilities.words.extend(text.strip_prefix("fetch=").unwrap_or(&text).split(' ').take(32).map(Into::into));
        } else if !text.starts_with("shallow ") {
            let (entry, words) = text.split_once('\0').unwrap_or((&text, ""));
            if capabilities.words.is_empty() {
                capabilities.words.extend(words.split_whitespace().map(Into::into));
            }
            refs.extend(parse_ref(entry, prefixes)?);
        }
        line = listing.next()?;
    }
    if capabilities.has("object-format=sha256") {
        return Err(sha256());
    }
    if let Some(head) = refs.iter_mut().find(|found| found.name == "HEAD") {
        head.points_to = capabilities.words.iter().find_map(|word| word.strip_prefix("symref=HEAD:")).map(quote);
    }
    Ok((capabilities, refs))
}

/// The answer to `ls-refs`. A server may list more than it was asked for.
pub fn read_refs(input: impl Read, prefixes: &[&str]) -> Result<Vec<Ref>, Error> {
    let mut listing = Listing::new(input);
    let mut refs = Vec::new();
    while let Some(line) = listing.next()? {
        refs.extend(parse_ref(&line, prefixes)?);
    }
    Ok(refs)
}

fn parse_ref(line: &str, prefixes: &[&str]) -> Result<Option<Ref>, Error> {
    let mut words = line.split(' ');
    let (digits, name) = words.next().zip(words.next()).ok_or_else(unexpected)?;
    let id = ObjectId::parse(digits).ok_or_else(|| if digits.len() == 64 { sha256() } else { unexpected() })?;
    let wanted = prefixes.iter().any(|prefix| name.starts_with(prefix)) && !name.ends_with("^{}");
    Ok(wanted.then(|| Ref {
        name: name.to_owned(),
        id,
        points_to: words.find_map(|word| word.strip_prefix("symref-target:")).filter(|_| name == "HEAD").map(quote),
    }))
}

fn sha256() -> Error {
    Error::invalid("the repository names its objects by SHA-256, and only SHA-1 repositories are supported")
}
