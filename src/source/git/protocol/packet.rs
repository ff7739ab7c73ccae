//! Git's framing: each packet starts with its length in four hex digits.

use std::io::Read;

use crate::source::Error;

pub const FLUSH: &str = "0000";
pub const DELIMITER: &str = "0001";

/// A packet that holds one line.
pub fn line(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    format!("{:04x}{text}\n", text.len() + 5)
}

pub struct Packets<R> {
    input: R,
    buffer: Vec<u8>,
}

impl<R: Read> Packets<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new() }
    }

    /// The next packet, or `None` at a flush. A delimiter is an empty packet.
    pub fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        let mut digits = [0; 4];
        self.input.read_exact(&mut digits)?;
        let length = hex::FromHex::from_hex(digits).map(u16::from_be_bytes).map_err(|_| unexpected())?;
        if length == 0 {
            return Ok(None);
        }
        self.buffer.resize(usize::from(length).saturating_sub(4), 0);
        self.input.read_exact(&mut self.buffer)?;
        match self.buffer.strip_prefix(b"ERR ") {
            Some(words) => Err(Error::from_server(words)),
            None => Ok(Some(&self.buffer)),
        }
    }

    pub fn next_line(&mut self) -> Result<Option<String>, Error> {
        Ok(self.next()?.map(|packet| String::from_utf8_lossy(packet).trim_end_matches('\n').to_owned()))
    }
}

/// It quotes nothing: a tenant may name any server as a repository, and must not learn what another kind says.
pub fn unexpected() -> Error {
    Error::network("the server's answer is not git's protocol")
}
