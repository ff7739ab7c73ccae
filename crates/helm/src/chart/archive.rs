//! The files of a packaged chart: a gzipped tar archive with one folder at its top.

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use flate2::bufread::GzDecoder;
use tar::EntryType;

use super::File;
use super::room::Room;
use crate::{Error, Result};

/// For the headers of one entry, which the tar reader holds in memory whatever size they claim.
const MAX_HEADER_BYTES: u64 = 16 << 10;
const MAX_PADDING_BYTES: u64 = 1 << 20;
/// Inflating is much slower in pieces as small as a header.
const PIECE_BYTES: usize = 64 << 10;

pub fn unpack(archive: &[u8], room: &mut Room) -> Result<Vec<File>> {
    if !archive.starts_with(&[0x1F, 0x8B]) {
        return Err(Error::Chart("it is not a gzipped archive; give a chart's folder or its .tgz".into()));
    }
    let damaged = |error: io::Error| Error::Chart(format!("the archive is damaged: {error}"));
    let allowed = Cell::new(MAX_HEADER_BYTES);
    let inner = BufReader::with_capacity(PIECE_BYTES, GzDecoder::new(archive));
    let mut reader = tar::Archive::new(Metered { inner, allowed: &allowed });
    let mut files = Vec::new();
    for entry in reader.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        room.take(&path, entry.size())?;
        allowed.set(entry.size() + MAX_HEADER_BYTES);
        if matches!(entry.header().entry_type(), EntryType::Directory | EntryType::XGlobalHeader) || path.ends_with('/')
        {
            continue;
        }
        let name = inner_name(&path)?;
        let mut data: Arc<[u8]> = std::iter::repeat_n(0, entry.size() as usize).collect();
        entry.read_exact(Arc::make_mut(&mut data)).map_err(damaged)?;
        files.push(File::new(name, data));
    }
    // The checksum comes last, after some padding.
    allowed.set(MAX_PADDING_BYTES);
    io::copy(&mut reader.into_inner(), &mut io::sink()).map_err(damaged)?;
    Ok(files)
}

/// The path below the top folder.
fn inner_name(path: &str) -> Result<String> {
    let outside = || Error::Chart(format!("the archive's entry {path:?} lies outside the chart's folder"));
    let separator = if path.contains('\\') { '\\' } else { '/' };
    let (_, inner) = path.split_once(separator).ok_or_else(outside)?;
    let inner = inner.replace(separator, "/");
    let mut parts = Vec::new();
    for part in inner.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop().ok_or_else(outside)?;
        } else {
            parts.push(part);
        }
    }
    if parts.is_empty() || inner.starts_with('/') || inner.get(1..3) == Some(":/") || path.starts_with("../") {
        return Err(outside());
    }
    Ok(parts.join("/"))
}

/// Fails once more is read than is allowed.
struct Metered<'a, R> {
    inner: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowed.get().checked_sub(count as u64);
        self.allowed.set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use crate::Chart;

    const ABOUT: (&str, &[u8]) = ("a/Chart.yaml", b"{name: a, version: 1.0.0}");

    /// Writes names as they are, which the tar writer would refuse to do.
    fn tar(entries: &[(&str, &[u8])]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, data) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(if *name == "long" { tar::EntryType::GNULongName } else { tar::EntryType::Regular });
            header.set_size(data.len() as u64);
            header.set_cksum();
            builder.append(&header, *data).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn refusal(entries: &[(&str, &[u8])]) -> String {
        Chart::from_archive(&gzip(&tar(entries))).unwrap_err().to_string()
    }

    #[test]
    fn an_entry_cannot_leave_the_charts_folder() {
        for name in ["a/../b", "a/b/../../c", "../b", "a//etc/passwd", r"a\..\b", "a/c:/b", "top"] {
            assert!(refusal(&[ABOUT, (name, b"")]).contains("outside the chart's folder"), "{name}");
        }
    }

    #[test]
    fn a_large_file_or_header_is_refused() {
        let large = vec![b'a'; (5 << 20) + 1];
        assert!(refusal(&[ABOUT, ("a/large", &large)]).contains("\"a/large\" is larger than 5 MiB"));
        assert!(refusal(&[ABOUT, ("long", &large[..1 << 20]), ("a/b", b"")]).contains("header is too large"));
    }

    #[test]
    fn packed_subcharts_share_one_limit() {
        let mut room = super::Room::default();
        (0..19).for_each(|_| room.take("", 5 << 20).unwrap());
        let packed = gzip(&tar(&[ABOUT, ("a/large", &vec![0; 3 << 20])]));
        let files = super::unpack(&gzip(&tar(&[ABOUT, ("a/charts/a.tgz", &packed)])), &mut room).unwrap();
        assert!(Chart::assemble(files, &mut room, 0).unwrap_err().to_string().contains("100 MiB"));
    }

    /// Headers get a right checksum again, or few changes would reach the reader.
    #[test]
    fn an_archive_with_random_changes_gives_a_chart_or_an_error() {
        let packed = gzip(&tar(&[ABOUT]));
        let entries = [ABOUT, ("long", b"a/templates/b"), ("a/b", b"b: 1"), ("a/charts/a.tgz", &packed)];
        let (whole, mut rng, mut loaded) = (tar(&entries), fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let mut bytes = whole.clone();
            for _ in 0..rng.u8(1..4) {
                let block = &mut bytes[rng.usize(..whole.len() / 512) * 512..][..512];
                let (at, any) = ([rng.usize(..32), rng.usize(124..157), rng.usize(..512)], rng.u8(..));
                block[at[rng.usize(..3)]] = rng.choice(*b"./\\017xLS\0").filter(|_| rng.bool()).unwrap_or(any);
                if block[257..].starts_with(b"ustar") {
                    let mut header = tar::Header::from_byte_slice(block).clone();
                    header.set_cksum();
                    block.copy_from_slice(header.as_bytes());
                }
            }
            let Ok(chart) = Chart::from_archive(&gzip(&bytes)) else { continue };
            assert!(chart.own_files().all(|file| file.name.split('/').all(|part| !matches!(part, "" | "." | ".."))));
            loaded += 1;
        }
        assert!((1..5000).contains(&loaded));
    }

    #[test]
    fn an_archive_that_is_cut_short_never_gives_part_of_a_chart() {
        let whole = gzip(&tar(&[ABOUT, ("a/templates/a.yaml", b"a: 1"), ("a/templates/b.yaml", b"b: 1")]));
        for length in 0..whole.len() {
            assert!(
                Chart::from_archive(&whole[..length]).ok().is_none_or(|chart| chart.templates.len() == 2),
                "{length}"
            );
        }
    }
}
