//! Archives that no tool would make.

use std::io::ErrorKind::PermissionDenied;
use std::path::Path;

use kustomize::Files;
use kusync::source::{Error, ErrorKind, Limits, Policy, Reference, Snapshot};
use tar::{EntryType, Header};

use super::artifact;
use super::stand_in::{StandIn, gzip};
use crate::fixtures::{Client, assert_fails, read};

fn header(kind: EntryType, path: &str, link: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}

fn entry(kind: EntryType, path: &str, content: &[u8]) -> Vec<u8> {
    let mut bytes = [&header(kind, path, "", content.len() as u64), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn file(path: &str) -> Vec<u8> {
    entry(EntryType::Regular, path, b"content")
}

fn symlink(path: &str, destination: &str) -> Vec<u8> {
    header(EntryType::Symlink, path, destination, 0)
}

fn pull(client: &Client, registry: &StandIn, entries: &[Vec<u8>]) -> Result<Snapshot, Error> {
    let layer = registry.layer("application/vnd.oci.image.layer.v1.tar+gzip", &gzip(&entries.concat()));
    registry.manifest("latest", &[layer]);
    artifact(client, &registry.repository(), Reference::Head, &[])
}

#[test]
fn no_path_or_link_leaves_the_artifact() {
    let (client, registry) = (Client::controller(), StandIn::start());
    for (entries, words) in [
        (vec![file("a/../../b")], "leads out"),
        (vec![file("/b")], "leads out"),
        (vec![symlink("a", "/b")], "leads out"),
        (vec![symlink("a/b", "../../c")], "leads out"),
        (vec![header(EntryType::Link, "a", "../b", 0)], "hard link to no file"),
        (vec![symlink("a", "."), file("a/b")], "below a file or a link"),
        (vec![header(EntryType::Fifo, "a", "", 0)], "neither a file"),
        (vec![header(EntryType::Regular, "a", "", 100), b"half".into()], "not a whole tar archive"),
        (vec![b"not a tar archive".repeat(100)], "not a whole tar archive"),
    ] {
        assert_fails(pull(&client, &registry, &entries), ErrorKind::Invalid, words);
    }

    let entries = [
        entry(EntryType::XGlobalHeader, "g", b""),
        file("a"),
        symlink("here", "."),
        symlink("up", "here/.."),
        symlink("loop", "loop"),
    ];
    let snapshot = pull(&client, &registry, &entries).unwrap();
    assert_eq!(read(&snapshot, "/here/here/a"), "content");
    assert_eq!(snapshot.resolve(Path::new("/up")).unwrap_err().kind(), PermissionDenied);
    assert!(snapshot.resolve(Path::new("/loop")).unwrap_err().to_string().contains("too many levels"));
}

#[test]
fn a_bomb_is_refused_and_not_pulled_again() {
    let (client, registry) = (Client::controller(), StandIn::start());
    for (entries, words) in [
        (
            vec![header(EntryType::Regular, "a", "", 1 << 40)],
            "the unpacked artifact is larger than the limit of 256 MiB",
        ),
        (vec![entry(EntryType::GNULongName, "a", &[b'a'; 1 << 17]), file("a")], "a header in the archive"),
        (
            (0..4)
                .flat_map(|n| {
                    [entry(EntryType::GNULongName, "a", format!("{n}{}", "/a".repeat(30_000)).as_bytes()), file("a")]
                })
                .collect(),
            "more than 100000 files",
        ),
    ] {
        assert_fails(pull(&client, &registry, &entries), ErrorKind::TooLarge, words);
        registry.take_seen();
        assert_fails(artifact(&client, &registry.repository(), Reference::Head, &[]), ErrorKind::TooLarge, words);
        assert_eq!(registry.take_lines(), ["HEAD /v2/shop/manifests/latest 200"]);
    }
}

#[test]
fn artifacts_give_their_room_back_when_nobody_holds_them() {
    let client = Client::with(Policy::local(), Limits { cache: 8 << 16, ..Limits::default() });
    let registry = StandIn::start();
    let large = |name| [entry(EntryType::Regular, name, &[0; 40_000])];
    let first = pull(&client, &registry, &large("a")).unwrap();
    assert_fails(pull(&client, &registry, &large("b")), ErrorKind::CacheFull, "64 KiB");
    drop(first);
    assert_eq!(read(&pull(&client, &registry, &large("b")).unwrap(), "/b").len(), 40_000);
}
