//! A commit as a tree of files.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::thread;

use kustomize::{Entry, EntryKind, Files};
use kusync::source::Snapshot;

use crate::fixtures::{Client, HttpHost, read};
use crate::support::Repo;

fn snapshot_of(fill: impl FnOnce(&Repo)) -> (Snapshot, Client) {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = host.repo("app");
    fill(&repo);
    repo.commit();
    (client.head(&repo.url).unwrap(), client)
}

#[test]
fn symlinks_are_followed_inside_the_repository_and_nowhere_else() {
    let (snapshot, _client) = snapshot_of(|repo| {
        repo.write("base/deep/a", "deep").write("base/b", "b").write("prod/c", "c");
        for (link, destination) in
            [("prod/dir", "../base/deep"), ("up", "../x"), ("absolute", "/base/b"), ("loop", "loop"), ("dead", "no")]
        {
            symlink(destination, repo.dir.join(link)).unwrap();
        }
    });
    let resolve = |path: &str| snapshot.resolve(Path::new(path));
    assert_eq!(resolve("/prod/./dir/a").unwrap(), Entry { path: "/base/deep/a".into(), kind: EntryKind::File });
    assert_eq!(resolve("/prod/dir/..").unwrap(), Entry { path: "/base".into(), kind: EntryKind::Directory });
    assert_eq!(snapshot.id(Path::new("/prod/dir")), snapshot.id(Path::new("/base/deep")));
    for (path, kind) in [
        ("/up", ErrorKind::PermissionDenied),
        ("/absolute", ErrorKind::PermissionDenied),
        ("/base/../..", ErrorKind::PermissionDenied),
        ("/dead", ErrorKind::NotFound),
        ("/base/b/c", ErrorKind::NotFound),
        ("/loop", ErrorKind::Other),
    ] {
        assert_eq!(resolve(path).unwrap_err().kind(), kind, "{path}");
    }
}

#[test]
fn names_are_sorted_and_ids_are_gits() {
    let mut blob = String::new();
    let (snapshot, _client) = snapshot_of(|repo| {
        // Git sorts the directory `a` after `a.yaml`.
        repo.write("a/x", "x").write("a.yaml", "y").write("設定 1.yaml", "z");
        blob = repo.git(&["hash-object", "a.yaml"]);
    });
    assert_eq!(snapshot.list(Path::new("/")).unwrap(), ["a", "a.yaml", "設定 1.yaml"]);
    assert_eq!(read(&snapshot, "/設定 1.yaml"), "z");
    assert_eq!(snapshot.id(Path::new("/a.yaml")).unwrap().to_string(), blob);
    assert_eq!(snapshot.id(Path::new("/b")), None);
}

#[test]
fn an_lfs_pointer_and_an_oversized_file_are_errors() {
    let (snapshot, _client) = snapshot_of(|repo| {
        let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64));
        repo.write("model.bin", pointer).write("five", "12345");
    });
    assert!(snapshot.read(Path::new("/model.bin"), 1000).unwrap_err().to_string().contains("Git LFS"));
    assert_eq!(snapshot.read(Path::new("/five"), 4).unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert_eq!(snapshot.read(Path::new("/five"), 5).unwrap(), b"12345");
    assert!(!snapshot.is_damaged());
}

#[test]
fn threads_read_one_snapshot_at_once() {
    let (snapshot, _client) = snapshot_of(|repo| {
        for index in 0..300 {
            repo.write(&format!("{}/{index}", index % 20), index.to_string().repeat(100));
        }
    });
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for index in 0..300 {
                    assert_eq!(read(&snapshot, &format!("/{}/{index}", index % 20)), index.to_string().repeat(100));
                }
            });
        }
    });
}
