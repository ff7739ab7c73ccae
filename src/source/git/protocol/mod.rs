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

use super::selector::{BRANCHES, TAGS, Target};
use super::transport::Transport;
use super::{Error, ErrorKind, ObjectId};
use crate::net::Deadline;

/// After this long we connect anew, which notices a withdrawn key or a redirect that has changed.
const LIFETIME: Duration = Duration::from_secs(10 * 60);

/// A connection to one repository, kept from poll to poll.
pub struct Remote {
    transport: Box<dyn Transport>,
    capabilities: Capabilities,
    opened: Instant,
}

impl Remote {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, capabilities: Capabilities::default(), opened: Instant::now() }
    }

    pub fn is_fresh(&self) -> bool {
        self.opened.elapsed() < LIFETIME
    }

    /// Starts a conversation, and returns the refs whose names start with one of `prefixes`.
    pub fn list(&mut self, prefixes: &[&str], deadline: Deadline) -> Result<Vec<Ref>, Error> {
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

    /// After [`Remote::list`]: passes to `sink` a pack with what `target` needs beyond the commits in `haves`.
    pub fn fetch(
        &mut self,
        target: &Target,
        haves: &[ObjectId],
        deadline: Deadline,
        sink: &mut dyn FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let serves_any_commit = self.capabilities.version_2 || self.capabilities.has("allow-reachable-sha1-in-want");
        let mut request = fetch_request(&self.capabilities, &[target.id], Some(haves));
        if target.name.is_none() && !serves_any_commit {
            self.hang_up();
            let tips: BTreeSet<_> = self.list(&[BRANCHES, TAGS], deadline)?.iter().map(|found| found.id).collect();
            if tips.is_empty() {
                return Err(Error::new(ErrorKind::NotFound, "the repository is empty"));
            } else if !tips.contains(&target.id) {
                // Such a server gives out an older commit only as part of the history.
                request = fetch_request(&self.capabilities, &Vec::from_iter(tips), None);
            }
        }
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

/// With `haves`, asks for the wanted commits alone; without, for their whole history too.
fn fetch_request(server: &Capabilities, wants: &[ObjectId], haves: Option<&[ObjectId]>) -> String {
    const OPTIONS: [&str; 3] = ["thin-pack", "ofs-delta", "no-progress"];
    let each = |word: &str, ids: &[ObjectId]| ids.iter().map(|id| line(format!("{word} {id}"))).collect::<String>();
    let depth = match haves {
        Some(haves) if server.has("shallow") => each("shallow", haves) + &line("deepen 1"),
        _ => String::new(),
    };
    let end = each("have", haves.unwrap_or_default()) + &line("done");
    if server.version_2 {
        let options = OPTIONS.map(line).concat();
        return [&line("command=fetch"), DELIMITER, &options, &each("want", wants), &depth, &end, FLUSH].concat();
    }
    // Azure DevOps refuses a client without multi_ack_detailed.
    let options = OPTIONS.into_iter().chain(["side-band-64k", "multi_ack_detailed", "shallow"]);
    let mut options: String = options.filter(|name| server.has(name)).flat_map(|name| [" ", name]).collect();
    let wants: String = wants.iter().map(|id| line(format!("want {id}{}", std::mem::take(&mut options)))).collect();
    [&wants, &depth, FLUSH, &end].concat()
}

/// In both versions, lines about depth and common commits come first, then packets that start with a channel number.
fn read_pack(input: &mut dyn Read, sink: &mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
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
