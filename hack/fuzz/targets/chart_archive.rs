//! No archive makes the chart reader panic, hang or pass its limit on size.

#![no_main]

use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use helm::{Chart, MAX_CHART_BYTES};

/// Random changes would stop at the checksums, so a plain tar file gets right ones and is then compressed.
fn pack(tar: &[u8]) -> Vec<u8> {
    let mut tar = tar.to_vec();
    for header in tar.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    let mut packed = Vec::new();
    GzEncoder::new(&tar[..], Compression::none()).read_to_end(&mut packed).expect("memory can be read");
    packed
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let archive = if bytes.starts_with(&[0x1F, 0x8B]) { bytes.to_vec() } else { pack(bytes) };
    if let Ok(chart) = Chart::from_archive(&archive) {
        assert!(chart.size() as u64 <= MAX_CHART_BYTES);
    }
});
