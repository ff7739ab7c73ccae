//! The client's side of `git upload-pack`: version 2 where the server has it, and version 0 elsewhere.
//!
//! A mirror knows exactly which commits it holds, so a fetch needs no negotiation: it is one request.

mod packet;
mod refs;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use packet::{DELIMITER, FLUSH, Packets, line};
use refs::Capabilities;
pub use refs::Ref;

use super::selector::{BRANCHES, TAGS};
use super::store::Sink;
use super::transport::Transport;
use super::{Error, ObjectId};
use crate::net::Deadline;

/// After this long we connect anew, which notices a withdrawn key or a redirect that has changed.
const LIFETIME: Duration = Duration::from_secs(10 * 60);

/// A connection to one repository, kept from poll to poll.
pub struct Remote {
    transport: Box<dyn Transport>,
    capabilities: Capabilities,
    opened: Instant,
    /// Whether a pack was asked for since the last listing.
    has_fetched: bool,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// These commits with no history, less the files of the commits that we have.
    Commits { ids: &'a [ObjectId], haves: &'a [ObjectId] },
    /// The history of `tips`, less that of `since`, which we need not have.
    History { tips: &'a [ObjectId], since: &'a [ObjectId] },
}

impl Remote {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, capabilities: Capabilities::default(), opened: Instant::now(), has_fetched: false }
    }

    pub fn is_fresh(&self) -> bool {
        self.opened.elapsed() < LIFETIME
    }

    /// Starts a conversation, and returns the refs whose names start with one of `prefixes`.
    pub fn list(&mut self, prefixes: &[&str], deadline: Deadline) -> Result<Vec<Ref>, Error> {
        self.has_fetched = false;
        let stateless = self.transport.is_stateless();
        if !(stateless && self.capabilities.version_2) {
            let answer = self.transport.greet(deadline)?;
            let (capabilities, refs) = read_all(answer, stateless, |input| refs::read_greeting(input, prefixes))?;
            self.capabilities = capabilities;
            if !self.capabilities.version_2 {
                return Ok(refs);
            }
        }
        let mut request = line("command=ls-refs") + DELIMITER + &line("symrefs");
        request.extend(prefixes.iter().map(|prefix| line(format!("ref-prefix {prefix}"))));
        request += FLUSH;
        let answer = self.transport.send(request.as_bytes(), true, deadline)?;
        read_all(answer, stateless, |input| refs::read_refs(input, prefixes))
    }

    /// What the branches and tags point to.
    pub fn tips(&mut self, deadline: Deadline) -> Result<Vec<ObjectId>, Error> {
        self.hang_up();
        let tips: BTreeSet<_> = self.list(&[BRANCHES, TAGS], deadline)?.iter().map(|found| found.id).collect();
        Ok(tips.into_iter().collect())
    }

    /// Whether it is worth asking for a commit that is no tip. Version 2 does not say, and some servers refuse.
    pub fn may_serve_any_commit(&self) -> bool {
        self.capabilities.version_2 || self.capabilities.has("allow-reachable-sha1-in-want")
    }

    /// After [`Remote::list`]: passes a pack to `sink`.
    pub fn fetch(&mut self, wanted: Wanted, deadline: Deadline, sink: Sink) -> Result<(), Error> {
        // A conversation ends with its first pack.
        if self.has_fetched {
            self.hang_up();
            self.list(&["HEAD"], deadline)?;
        }
        self.has_fetched = true;
        let request = fetch_request(&self.capabilities, wanted);
        if !self.capabilities.version_2 && !self.capabilities.has("side-band-64k") {
            return Err(Error::invalid("the server's git is too old: it lacks the side-band-64k capability"));
        }
        let stateless = self.transport.is_stateless();
        let answer = self.transport.send(request.as_bytes(), self.capabilities.version_2, deadline)?;
        read_all(answer, stateless, |input| read_pack(input, sink))
    }

    /// Ends the conversation and keeps the connection.
    pub fn hang_up(&mut self) {
        self.transport.hang_up(FLUSH.as_bytes());
    }
}

/// An HTTP connection can be used again only once its response has been read to the end.
fn read_all<T>(
    mut answer: impl Read,
    stateless: bool,
    read: impl FnOnce(&mut dyn Read) -> Result<T, Error>,
) -> Result<T, Error> {
    let value = read(&mut answer)?;
    if stateless {
        io::copy(&mut answer.take(1024), &mut io::sink())?;
    }
    Ok(value)
}

fn fetch_request(server: &Capabilities, wanted: Wanted) -> String {
    let (wants, haves, options) = match wanted {
        Wanted::Commits { ids, haves } => (ids, haves, ["thin-pack", "ofs-delta", "no-progress"].as_slice()),
        Wanted::History { tips, since } => (tips, since, ["ofs-delta", "no-progress"].as_slice()),
    };
    let each = |word: &str, ids: &[ObjectId]| ids.iter().map(|id| line(format!("{word} {id}"))).collect::<String>();
    let depth = match wanted {
        Wanted::Commits { .. } if server.has("shallow") => each("shallow", haves) + &line("deepen 1"),
        _ => String::new(),
    };
    let end = each("have", haves) + &line("done");
    if server.version_2 {
        let options: String = options.iter().map(line).collect();
        return [&line("command=fetch"), DELIMITER, &options, &each("want", wants), &depth, &end, FLUSH].concat();
    }
    // Azure DevOps refuses a client without multi_ack_detailed.
    let options = options.iter().copied().chain(["side-band-64k", "multi_ack_detailed", "shallow"]);
    let mut options: String = options.filter(|name| server.has(name)).flat_map(|name| [" ", name]).collect();
    let wants: String = wants.iter().map(|id| line(format!("want {id}{}", std::mem::take(&mut options)))).collect();
    [&wants, &depth, FLUSH, &end].concat()
}

/// In both versions, lines about depth and common commits come first, then packets that start with a channel number.
fn read_pack(input: &mut dyn Read, sink: Sink) -> Result<(), Error> {
    let mut packets = Packets::new(input);
    let mut started = false;
    loop {
        match packets.next()? {
            Some([1, data @ ..]) if !data.is_empty() => {
                started = true;
                sink(data)?;
            }
            Some([3, words @ ..]) => return Err(Error::from_server(words)),
            None if started => return Ok(()),
            _ => {}
        }
    }
}
