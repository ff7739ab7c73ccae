//! What the cache holds over many commits, when it is full, and after a restart.

use std::fs;

use kusync::source::{Credentials, ErrorKind, Limits, Policy, Reference, Request, Snapshot};

use crate::fixtures::{Client, Fault, HttpHost, TIMEOUT, assert_fails, noise, read, request, secret};

fn pack_bytes(client: &Client) -> usize {
    client.packs().iter().map(|pack| fs::metadata(pack).unwrap().len() as usize).sum()
}

/// A branch is followed commit by commit, and ten tags are held. The cache has room for two copies.
fn follow_a_branch_beside_ten_tags(files: u64, file_length: usize, commits: u64) {
    let host = HttpHost::plain();
    let repo = host.repo("app");
    repo.git(&["config", "core.compression", "1"]);
    for file in 0..files {
        repo.write(&format!("{}/{file}", file % 10), noise(file, file_length));
    }
    repo.commit();
    // The host answers only once its pack is whole, so spare it the search for deltas.
    repo.git(&["repack", "-a", "-d", "--window=0"]);
    let one_copy = files as usize * file_length * 6 / 10;
    let client = Client::with(Policy::controller(vec![]), Limits { cache: 2 * one_copy as u64, ..Limits::default() });
    let mut tags: Vec<(u64, Snapshot)> = Vec::new();
    let mut most_on_disk = 0;
    for commit in 0..commits {
        repo.write("0/0", noise(0, file_length) + &commit.to_string()).git(&["commit", "--all", "--message=Change"]);
        assert!(read(&client.head(&repo.url).unwrap(), "/0/0").ends_with(&commit.to_string()));
        if commit % (commits / 10) == 3 {
            repo.git(&["tag", "--message=Release", &format!("v{commit}"), "HEAD~2"]);
            tags.push((commit - 2, client.get(&repo.url, Reference::Tag(format!("v{commit}"))).unwrap()));
        }
        most_on_disk = most_on_disk.max(pack_bytes(&client));
    }
    for (commit, tag) in &tags {
        assert_eq!(read(tag, "/0/0"), noise(0, file_length) + &commit.to_string());
        assert_eq!(read(tag, "/1/1"), noise(1, file_length));
    }
    let downloaded = host.take_pack_bytes();
    eprintln!("one copy {one_copy}, downloaded {downloaded}, most on disk {most_on_disk}");
    assert!(tags.len() == 10 && downloaded < one_copy * 11 / 10 && most_on_disk < one_copy * 3 / 2);
    assert!(client.packs().len() <= 40);
}

#[test]
fn a_branch_and_ten_tags_take_about_one_copy_which_is_downloaded_once() {
    follow_a_branch_beside_ten_tags(100, 20_000, 60);
}

#[test]
#[ignore = "writes a gigabyte"]
fn so_they_do_with_300_mib_and_500_commits() {
    follow_a_branch_beside_ten_tags(550, 1_000_000, 500);
}

#[test]
fn what_leaves_the_repository_leaves_the_cache_unless_a_sync_has_applied_it() {
    let host = HttpHost::plain();
    let repo = host.repo("app");
    let client = Client::with(Policy::controller(vec![]), Limits { cache: 600_000, ..Limits::default() });
    let applied = repo.write("same", "text").write("noise", noise(0, 100_000)).commit();
    client.head(&repo.url).unwrap();
    client.keep([applied.as_str()]);
    for seed in 1..15 {
        repo.write("noise", noise(seed, 100_000)).commit();
        assert_eq!(read(&client.head(&repo.url).unwrap(), "/same"), "text");
    }
    repo.write("noise", noise(1, 100_000)).commit();
    assert_eq!(read(&client.head(&repo.url).unwrap(), "/noise"), noise(1, 100_000));

    host.fail(Some(Fault::Status(503)));
    let client = client.restart(Limits::default());
    assert_eq!(read(&client.get(&repo.url, Reference::Commit(applied)).unwrap(), "/noise"), noise(0, 100_000));
}

#[test]
fn after_a_restart_a_commit_is_read_without_the_server_by_the_credentials_that_fetched_it() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    host.require_password("me", "right");
    let repo = host.repo("app");
    let commit = repo.write("a", "one").write("noise", noise(1, 100_000)).commit();
    repo.tag("v1");
    let fetch = |client: &Client, password: &str, reference: Reference| {
        let credentials = Credentials::from_secret(&secret(&[("username", "me"), ("password", password)])).unwrap();
        client.fetch(&Request { reference, credentials, ..request(&repo.url) }, TIMEOUT)
    };
    let pinned = || Reference::Commit(commit.clone());
    fetch(&client, "right", Reference::Tag("v1".into())).unwrap();
    let unfinished = client.packs()[0].with_file_name("pack_git2_unfinished");
    fs::write(&unfinished, "PACK").unwrap();

    let client = client.restart(Limits::default());
    host.take_seen();
    assert_eq!(read(&fetch(&client, "right", pinned()).unwrap(), "/a"), "one");
    assert!(host.take_seen().is_empty() && !unfinished.exists());
    assert_fails(fetch(&client, "wrong", pinned()), ErrorKind::Authentication, "failed");
    assert_fails(client.get(&repo.url, pinned()), ErrorKind::Authentication, "required");

    repo.write("a", "two").commit();
    assert_eq!(read(&fetch(&client, "right", Reference::Head).unwrap(), "/a"), "two");
    assert!(host.take_pack_bytes() < 2_000);

    fs::write(&client.packs()[0], "").unwrap();
    let client = client.restart(Limits::default());
    assert!(client.mirrors().is_empty());
    assert_eq!(read(&fetch(&client, "right", pinned()).unwrap(), "/a"), "one");
}

#[test]
fn a_mirror_with_an_applied_commit_is_the_last_to_make_room() {
    let host = HttpHost::plain();
    let limits = Limits { cache: 128 << 10, ..Limits::default() };
    let client = Client::with(Policy::controller(vec![]), limits);
    let [applied, other, third] = [1, 2, 3].map(|seed| {
        let repo = host.repo(&seed.to_string());
        (repo.write("noise", noise(seed, 100_000)).commit(), repo.url)
    });
    client.head(&applied.1).unwrap();
    client.keep([applied.0.as_str()]);
    let client = client.restart(limits);
    client.head(&other.1).unwrap();
    client.head(&third.1).unwrap();
    client.tidy();

    host.fail(Some(Fault::Status(503)));
    assert!(client.get(&applied.1, Reference::Commit(applied.0)).is_ok());
    assert!(client.get(&other.1, Reference::Commit(other.0)).is_err());
}
