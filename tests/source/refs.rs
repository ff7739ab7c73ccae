//! Refs and repositories as they come, and what polls and fetches cost, in both versions of the protocol.

use kusync::source::{ErrorKind, Limits, Policy, Reference};

use crate::fixtures::{Client, HttpHost, assert_fails, noise, read};
use crate::support::Repo;

fn in_both_versions(test: impl Fn(&HttpHost, &Repo, &Client)) {
    for version_0 in [false, true] {
        let host = HttpHost::plain();
        host.set(|behaviour| behaviour.version_0 = version_0);
        eprintln!("version 0: {version_0}");
        test(&host, &host.repo("app"), &Client::controller());
    }
}

#[test]
fn head_is_the_default_branch_whatever_its_name() {
    in_both_versions(|_, repo, client| {
        repo.write("a", "main").commit();
        repo.git(&["switch", "--create", "trunk"]);
        let commit = repo.write("a", "trunk").commit();

        let snapshot = client.head(&repo.url).unwrap();
        assert_eq!(snapshot.revision(), format!("trunk@sha1:{commit}"));
        assert_eq!(read(&snapshot, "/a"), "trunk");
        assert_eq!(read(&client.get(&repo.url, Reference::Branch("main".into())).unwrap(), "/a"), "main");
    });
}

#[test]
fn tags_lead_to_their_commits_and_are_followed_when_moved() {
    in_both_versions(|_, repo, client| {
        let first = repo.write("a", "one").commit();
        repo.tag("annotated");
        repo.git(&["tag", "light"]);
        repo.git(&["tag", "--message=Nested", "nested", "annotated"]);
        let second = repo.write("a", "two").commit();
        for name in ["light", "annotated", "nested"] {
            let snapshot = client.get(&repo.url, Reference::Tag(name.into())).unwrap();
            assert_eq!(snapshot.revision(), format!("{name}@sha1:{first}"));
            assert_eq!(read(&snapshot, "/a"), "one");
        }

        repo.tag("annotated");
        assert_eq!(client.get(&repo.url, Reference::Tag("annotated".into())).unwrap().commit().to_string(), second);
        repo.git(&["tag", "blob", "HEAD:a"]);
        assert_fails(client.get(&repo.url, Reference::Tag("blob".into())), ErrorKind::Invalid, "neither a commit");
    });
}

#[test]
fn a_range_follows_its_highest_tag() {
    in_both_versions(|_, repo, client| {
        for tag in ["v1.2.0", "v1.10.0", "1.9.0", "v1.11.0-rc.1", "v2.0.0", "nightly"] {
            repo.write("version", tag).commit();
            repo.tag(tag);
        }
        let highest = |range: &str| client.get(&repo.url, Reference::Semver(range.into()));
        assert_eq!(read(&highest(">=1.2.0 <2.0.0").unwrap(), "/version"), "v1.10.0");
        assert!(highest("^1.0.0-0").unwrap().revision().starts_with("v1.11.0-rc.1@"));
        assert_fails(highest("3.x"), ErrorKind::NotFound, "no tag is a version in the range \"3.x\"");
        assert_fails(highest("newest"), ErrorKind::Invalid, "not a version range");
    });
}

#[test]
fn a_commit_that_is_no_tip_is_fetched_once() {
    in_both_versions(|host, repo, client| {
        let old = repo.write("a", "old").commit();
        repo.write("a", "new").commit();
        client.head(&repo.url).unwrap();

        let snapshot = client.get(&repo.url, Reference::Commit(old.to_uppercase())).unwrap();
        assert_eq!((snapshot.revision(), read(&snapshot, "/a").as_str()), (format!("sha1:{old}").as_str(), "old"));
        drop(snapshot);
        host.take_seen();
        assert_eq!(read(&client.get(&repo.url, Reference::Commit(old)).unwrap(), "/a"), "old");
        assert!(host.take_seen().is_empty());

        let missing = client.get(&repo.url, Reference::Commit("1".repeat(40)));
        assert_fails(missing, ErrorKind::NotFound, "commit 1111111111111111111111111111111111111111 does not exist");
    });
}

#[test]
fn a_bare_name_means_what_it_means_to_git() {
    in_both_versions(|_, repo, client| {
        let tagged = repo.write("a", "tag").commit();
        repo.tag("release");
        repo.write("a", "branch").commit();
        repo.git(&["branch", "release"]);
        repo.git(&["update-ref", "refs/pull/1/head", "HEAD"]);
        for (name, expected) in
            [("release", "tag"), ("refs/heads/release", "branch"), ("pull/1/head", "branch"), (&tagged, "tag")]
        {
            assert_eq!(read(&client.get(&repo.url, Reference::Named(name.into())).unwrap(), "/a"), expected, "{name}");
        }
    });
}

#[test]
fn a_force_push_is_followed_and_a_deleted_branch_is_named() {
    in_both_versions(|_, repo, client| {
        let base = repo.write("a", "base").commit();
        repo.git(&["switch", "--create", "work"]);
        repo.write("a", "doomed").commit();
        let work = || client.get(&repo.url, Reference::Branch("work".into()));
        let doomed = work().unwrap();

        repo.git(&["reset", "--hard", &base]);
        repo.git(&["reflog", "expire", "--expire=now", "--all"]);
        repo.git(&["gc", "--prune=now"]);
        assert_eq!(read(&work().unwrap(), "/a"), "base");
        repo.write("a", "rewritten").commit();
        assert_eq!(read(&work().unwrap(), "/a"), "rewritten");

        repo.git(&["branch", "--move", "work-2"]);
        assert_fails(work(), ErrorKind::NotFound, "branch \"work\" does not exist");
        assert_eq!(read(&doomed, "/a"), "doomed");
    });
}

#[test]
fn missing_empty_and_sha256_repositories_are_told_apart() {
    in_both_versions(|host, repo, client| {
        assert_fails(client.head(&repo.url), ErrorKind::NotFound, "the repository is empty");
        let url = format!("{}/typo.git", host.url);
        assert_fails(client.head(&url), ErrorKind::NotFound, &format!("{url}: the repository was not found"));

        repo.remove(".git").git(&["init", "--object-format=sha256"]);
        repo.commit();
        assert_fails(Client::controller().head(&repo.url), ErrorKind::Invalid, "SHA-256");
    });
}

#[test]
fn a_poll_without_news_is_one_request_on_the_same_connection() {
    in_both_versions(|host, repo, client| {
        repo.write("a", "one").commit();
        let first = client.head(&repo.url).unwrap();
        let connection = host.take_seen()[0].connection;

        assert_eq!(client.head(&repo.url).unwrap(), first);
        let seen = host.take_seen();
        assert!(matches!(&seen[..], [only] if only.connection == connection && only.pack.is_none()), "{seen:?}");
    });
}

#[test]
fn neither_history_nor_unchanged_content_is_transferred() {
    in_both_versions(|host, repo, client| {
        let packed = || host.take_pack_bytes();
        repo.write("gone", noise(1, 400_000)).commit();
        repo.remove("gone").write("edited", noise(2, 40_000)).write("same", noise(3, 40_000)).commit();
        client.head(&repo.url).unwrap();
        assert!((40_000..60_000).contains(&packed()));

        let edited = noise(2, 40_000) + "\none more line";
        repo.write("edited", &edited).commit();
        assert_eq!(read(&client.head(&repo.url).unwrap(), "/edited"), edited);
        assert!((1..1_000).contains(&packed()));
    });
}

#[test]
fn dates_are_versions_and_the_newest_commit_wins_among_equal_versions() {
    in_both_versions(|host, repo, client| {
        let release = |tag: &str, seconds: u32| {
            repo.write("version", tag).git(&["add", "."]);
            let tree = repo.git(&["write-tree"]);
            let person = format!("Ann Lee <ann@example.com> {seconds} +0000");
            let commit = format!("tree {}\nauthor {person}\ncommitter {person}\n\nRelease {tag}\n\nWhy\n", tree.trim());
            repo.write(".git/draft", commit);
            let id = repo.git(&["hash-object", "-w", "-t", "commit", ".git/draft"]);
            repo.git(&["tag", "--message=Release", tag, id.trim()]);
        };
        let highest = |range: &str| client.get(&repo.url, Reference::Semver(range.into())).unwrap();
        for tag in ["2024.12.30", "2025.02.03", "2025.1.9", "2026.1", "2026.1.1.1"] {
            release(tag, 1);
        }
        assert_eq!(read(&highest("*"), "/version"), "2025.02.03");
        assert_eq!(read(&highest("<2025.02.01"), "/version"), "2025.1.9");

        for (tag, seconds) in [("1.0.0+fff", 100), ("1.0.0+abc", 300), ("v1.0.0", 200), ("0.9.0", 900)] {
            release(tag, seconds);
        }
        let info = highest("<2").commit_info().unwrap();
        assert_eq!((&*info.author, &*info.subject, info.time.as_second()), ("Ann Lee", "Release 1.0.0+abc", 300));
        release("1.0.0+123", 400);
        assert_eq!(read(&highest("<2"), "/version"), "1.0.0+123");
        host.take_seen();
        highest("<2");
        assert_eq!(host.take_seen().len(), 1);
    });
}

#[test]
fn a_commit_that_the_server_withholds_comes_with_the_history() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = host.repo("app");
    let old = repo.write("a", "old").commit();
    repo.write("a", "new").commit();
    host.set(|behaviour| behaviour.withholds = Some(old.clone()));
    assert_eq!(read(&client.get(&repo.url, Reference::Commit(old)).unwrap(), "/a"), "old");
}

#[test]
fn a_missing_commit_costs_the_history_once_and_is_found_when_it_is_pushed() {
    in_both_versions(|host, repo, client| {
        repo.write("noise", noise(1, 100_000)).commit();
        let elsewhere = host.repo("elsewhere");
        elsewhere.git(&["pull", repo.dir.to_str().unwrap(), "main"]);
        let late = elsewhere.write("a", "late").commit();
        elsewhere.write("a", "later").commit();
        host.set(|behaviour| behaviour.withholds = Some(late.clone()));
        let pinned = || client.get(&repo.url, Reference::Commit(late.clone()));

        assert_fails(pinned(), ErrorKind::NotFound, "does not exist");
        host.take_seen();
        assert_fails(pinned(), ErrorKind::NotFound, "does not exist");
        repo.write("b", "other").commit();
        assert_fails(pinned(), ErrorKind::NotFound, "does not exist");
        assert!(host.take_pack_bytes() < 2_000);

        repo.git(&["fetch", elsewhere.dir.to_str().unwrap(), "main:other"]);
        assert_eq!(read(&pinned().unwrap(), "/a"), "late");
    });
}

#[test]
fn local_repositories_are_for_the_command_line_only() {
    let host = HttpHost::plain();
    let repo = host.repo("app");
    let old = repo.write("a", "old").commit();
    repo.write("a", "new").commit();
    let local = Client::with(Policy::local(), Limits::default());
    for url in [repo.dir.display().to_string(), format!("file://{}", repo.dir.display())] {
        assert_eq!(read(&local.head(&url).unwrap(), "/a"), "new");
        assert_eq!(read(&local.get(&url, Reference::Commit(old.clone())).unwrap(), "/a"), "old");
        assert_fails(local.head(&format!("{url}/missing")), ErrorKind::NotFound, "not appear to be a git repository");
        assert_fails(Client::controller().head(&url), ErrorKind::Refused, "file:// URLs or local paths");
    }
}
