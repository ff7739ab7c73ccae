//! A program on this machine that leads to `git upload-pack`: git itself, or the user's `ssh`.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use super::{Answer, Transport, VERSION_2};
use crate::net::Deadline;
use crate::source::Error;

pub struct Program {
    command: Command,
    running: Option<Running>,
}

struct Running {
    child: Child,
    /// Its input and output. Unlike a pipe, a socket has timeouts.
    socket: UnixStream,
    complaints: File,
    deadline: Deadline,
}

impl Program {
    pub fn new(mut command: Command) -> Self {
        command.env("GIT_PROTOCOL", VERSION_2);
        Self { command, running: None }
    }

    fn start(&mut self, deadline: Deadline) -> io::Result<Running> {
        let (socket, theirs) = UnixStream::pair()?;
        let complaints = tempfile::tempfile()?;
        self.command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        let child = self.command.stderr(complaints.try_clone()?).spawn();
        // While the command holds their end, we would never see the program exit.
        self.command.stdin(Stdio::null()).stdout(Stdio::null());
        Ok(Running { child: child?, socket, complaints, deadline })
    }
}

impl Transport for Program {
    fn greet(&mut self, deadline: Deadline) -> Result<Answer<'_>, Error> {
        let running = self.start(deadline).map_err(|cause| {
            Error::invalid(format!("cannot run {}: {cause}", self.command.get_program().to_string_lossy()))
        })?;
        Ok(Box::new(self.running.insert(running)))
    }

    fn send(&mut self, request: &[u8], _version_2: bool, deadline: Deadline) -> Result<Answer<'_>, Error> {
        let running = self.running.as_mut().ok_or_else(|| Error::broken_off("git has exited"))?;
        running.deadline = deadline;
        running.socket.set_write_timeout(Some(deadline.remaining()?))?;
        running.socket.write_all(request)?;
        Ok(Box::new(running))
    }

    fn hang_up(&mut self, _farewell: &[u8]) {
        self.running = None;
    }
}

impl Read for Running {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // No limit on silence: ssh may be asking the user for a passphrase.
        self.socket.set_read_timeout(Some(self.deadline.remaining()?))?;
        match self.socket.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(self.deadline.missed().into()),
            Ok(0) => {
                let mut words = Vec::new();
                self.complaints.rewind()?;
                (&self.complaints).take(4096).read_to_end(&mut words)?;
                if words.is_empty() { Ok(0) } else { Err(Error::from_server(&words).into()) }
            }
            outcome => outcome,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if the program is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
