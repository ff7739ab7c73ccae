//! The ways to reach a `git upload-pack`.

mod http;
mod identity;
mod known_hosts;
mod program;
mod ssh;

use std::io::Read;
use std::process::Command;

use super::{Credentials, Error, ErrorKind, user};
use crate::net::{Access, Deadline};
use crate::source::location::Location;

/// How a client asks for protocol version 2, in a header or in the environment.
const VERSION_2: &str = "version=2";

/// What the server says. Reading fails once the deadline has passed.
pub type Answer<'a> = Box<dyn Read + 'a>;

pub trait Transport: Send {
    /// Starts a conversation. The server speaks first.
    fn greet(&mut self, deadline: Deadline) -> Result<Answer<'_>, Error>;

    fn send(&mut self, request: &[u8], version_2: bool, deadline: Deadline) -> Result<Answer<'_>, Error>;

    /// Ends the conversation, with `farewell` if the server is still listening.
    fn hang_up(&mut self, _farewell: &[u8]) {}

    /// Whether each answer ends by itself, and a request can be sent with no greeting before it.
    fn is_stateless(&self) -> bool {
        false
    }
}

/// Checks the name. Transports check the addresses and redirects that it leads to.
pub fn check(location: &Location, access: &Access) -> Result<(), Error> {
    match location.host_and_port() {
        Some((host, port)) => Ok(access.check_host(host, port)?),
        None if access.is_local() => Ok(()),
        None => Err(Error::new(
            ErrorKind::Refused,
            "the controller does not read file:// URLs or local paths; use https:// or ssh://",
        )),
    }
}

/// `location` must have passed [`check`].
pub fn open(
    location: &Location,
    credentials: &Credentials,
    access: &Access,
    deadline: Deadline,
) -> Result<Box<dyn Transport>, Error> {
    Ok(match location {
        Location::Http(url) => Box::new(http::Http::new(access.clone(), url.clone(), credentials.clone())),
        Location::Ssh(address) if access.is_local() && credentials.identity().is_none() => {
            Box::new(program::Program::new(user::ssh_command(address)))
        }
        Location::Ssh(address) => Box::new(ssh::Ssh::connect(address, credentials, access, deadline)?),
        Location::Local(path) => {
            let mut command = Command::new("git");
            command.args(["upload-pack", "--", path]);
            Box::new(program::Program::new(command))
        }
    })
}
