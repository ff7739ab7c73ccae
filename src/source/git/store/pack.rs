//! The two things about packs that libgit2 does not offer: what is in one, and writing one in little memory.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::ObjectType;
use sha1::{Digest, Sha1};

use crate::source::{Error, ObjectId};

/// A version 2 index starts with a signature, the version and 256 running counts, of which the last is the total.
const INDEX_HEADER: usize = 8 + 256 * 4;
const CHECKSUM: u64 = 20;

/// Takes a pack piece by piece.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Error>;

/// Each object in a pack of `pack_bytes`, and the bytes that it takes there.
pub fn entries(index: &[u8], pack_bytes: u64) -> Option<Vec<(ObjectId, u64)>> {
    let (header, rest) = index.split_at_checked(INDEX_HEADER)?;
    let count = u32::from_be_bytes(*header.last_chunk()?) as usize;
    let (ids, rest) = rest.split_at_checked(count * 20)?;
    let (_checksums, rest) = rest.split_at_checked(count * 4)?;
    let (offsets, long_offsets) = rest.split_at_checked(count * 4)?;
    let offset = |bytes: [u8; 4]| match u32::from_be_bytes(bytes) {
        short @ ..0x8000_0000 => Some(u64::from(short)),
        long => long_offsets.as_chunks().0.get((long & 0x7fff_ffff) as usize).copied().map(u64::from_be_bytes),
    };
    let pairs = ids.as_chunks().0.iter().zip(offsets.as_chunks().0);
    let mut starts: Vec<_> = pairs.map(|(id, bytes)| Some((offset(*bytes)?, ObjectId(*id)))).collect::<Option<_>>()?;
    starts.sort_unstable();
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([pack_bytes.checked_sub(CHECKSUM)?]);
    starts.iter().zip(ends).map(|((start, id), end)| Some((*id, end.checked_sub(*start)?))).collect()
}

/// Writes a pack with no deltas, one object at a time.
pub fn write(
    objects: impl ExactSizeIterator<Item = Result<(ObjectType, Vec<u8>), Error>>,
    sink: Sink,
) -> Result<(), Error> {
    let mut output = Summed { sink, checksum: Sha1::new() };
    output.write_all(&[*b"PACK", 2u32.to_be_bytes(), (objects.len() as u32).to_be_bytes()].concat())?;
    for object in objects {
        let (kind, content) = object?;
        output.write_all(&entry_header(kind, content.len()))?;
        let mut encoder = ZlibEncoder::new(&mut output, Compression::new(2));
        encoder.write_all(&content)?;
        encoder.finish()?;
    }
    (output.sink)(&output.checksum.finalize())
}

/// The type and four bits of the length, then seven more in each byte for as long as the top bit says so.
fn entry_header(kind: ObjectType, length: usize) -> Vec<u8> {
    let mut header = Vec::new();
    let mut byte = (kind.raw() as u8) << 4 | (length & 0x0f) as u8;
    let mut rest = length >> 4;
    while rest > 0 {
        header.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    header.push(byte);
    header
}

struct Summed<'a> {
    sink: Sink<'a>,
    checksum: Sha1,
}

impl Write for Summed<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.checksum.update(data);
        (self.sink)(data)?;
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
