//! What flux and oras push.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use kustomize::Files;
use kusync::source::{ErrorKind, Reference, Request};

use super::{Publisher, artifact, restart, tag};
use crate::fixtures::{Client, TIMEOUT, assert_fails, read};
use crate::support::{Gitea, run};

#[test]
fn an_artifact_of_flux_is_followed_by_tag_range_or_digest() {
    let (client, publisher) = (Client::controller(), Publisher::public("flux-artifacts"));
    let get = |reference| artifact(&client, &publisher.url(), reference, &[]);
    let first = publisher.write("files/a", "one").write("files/設定/b", "same").flux_push("latest");
    let old = get(Reference::Head).unwrap();
    assert_eq!((old.revision(), read(&old, "/a").as_str()), (format!("latest@{first}").as_str(), "one"));
    assert_eq!(old.list(Path::new("/")).unwrap(), ["a", "設定"]);
    assert_eq!(get(Reference::Head).unwrap(), old);
    let origin = old.origin().unwrap();
    assert_eq!(origin.url.as_deref(), Some("https://example.com/shop.git"));
    assert_eq!(origin.commit(), Some("c".repeat(40).as_str()));

    let second = publisher.write("files/a", "two").flux_push("latest");
    let new = get(Reference::Head).unwrap();
    assert_eq!([read(&new, "/a"), read(&old, "/a")], ["two", "one"]);
    assert_ne!(new.id(Path::new("/a")), old.id(Path::new("/a")));
    assert_eq!(new.id(Path::new("/設定/b")).unwrap(), old.id(Path::new("/設定/b")).unwrap());

    publisher.oras_tag("latest", "v1.10.0_build");
    publisher.oras_tag("latest", "1.9.0");
    publisher.oras_tag("latest", "1.11.0-rc.1");
    assert_eq!(get(Reference::Semver("1.x".into())).unwrap().revision(), format!("v1.10.0_build@{second}"));
    // Gitea has deleted the first manifest, which no tag holds.
    let pinned = artifact(&restart(&client), &publisher.url(), Reference::Digest(first.clone()), &[]).unwrap();
    assert_eq!([pinned.revision(), &read(&pinned, "/a")], [&first, "one"]);
    assert_fails(get(Reference::Semver("2.x".into())), ErrorKind::NotFound, "no tag is a version in the range");
    assert_fails(get(tag("v3")), ErrorKind::NotFound, "tag v3 was not found");
    assert_fails(get(tag("../../x")), ErrorKind::Invalid, "not a valid tag");
    assert_fails(get(Reference::Branch("main".into())), ErrorKind::Invalid, "no branches");

    let as_tenant = Request { url: publisher.url(), ..Request::default() }.at(old.revision());
    assert_fails(client.fetch(&as_tenant, TIMEOUT), ErrorKind::Refused, "127.0.0.1");
}

#[test]
fn oras_may_push_a_folder_single_files_or_an_archive() {
    let (client, publisher) = (Client::controller(), Publisher::public("oras-artifacts"));
    let long = format!("{}/c", "long-name-".repeat(20));
    publisher.write("files/a", "one").write("files/sub/b", "two").write(&format!("files/{long}"), "three");
    symlink("../a", publisher.path("files/sub/link")).unwrap();
    let pushed = |paths: &[&str]| {
        publisher.oras_push("latest", paths);
        artifact(&client, &publisher.url(), Reference::Head, &[]).unwrap()
    };
    let folder = pushed(&["."]);
    assert_eq!(["/sub/b", "/sub/link", &long].map(|path| read(&folder, path)), ["two", "one", "three"]);
    let files = pushed(&["a", "sub/b:application/yaml"]);
    assert_eq!(["/a", "/sub/b"].map(|path| read(&files, path)), ["one", "two"]);
    assert_eq!(read(&pushed(&["sub", "a"]), "/sub/link"), "one");

    std::fs::hard_link(publisher.path("files/a"), publisher.path("files/again")).unwrap();
    run(Command::new("tar").current_dir(publisher.path("files")).args(["czf", "all.tgz", "./a", "again", &long]));
    let archive = pushed(&["all.tgz"]);
    assert_eq!(["/again", &long].map(|path| read(&archive, path)), ["one", "three"]);
}

#[test]
fn a_private_artifact_needs_a_password_a_token_or_a_docker_config() {
    let (client, publisher) = (Client::controller(), Publisher::private("private-artifacts"));
    let digest = publisher.write("files/a", "one").flux_push("v1");
    let token = publisher.user.token(&["read:package"]);
    let get = |data: &[(&str, &str)]| artifact(&client, &publisher.url(), Reference::Digest(digest.clone()), data);
    let held = [
        get(&publisher.login()),
        get(&[("username", &publisher.user.name), ("password", &token)]),
        get(&[(".dockerconfigjson", &publisher.docker_config())]),
    ];
    assert!(held.iter().all(|snapshot| read(snapshot.as_ref().unwrap(), "/a") == "one"));

    assert_fails(get(&[]), ErrorKind::Authentication, "authentication is required");
    let elsewhere = publisher.docker_config().replace(&Gitea::shared().host, "example.com");
    assert_fails(get(&[(".dockerconfigjson", &elsewhere)]), ErrorKind::Authentication, "authentication is required");
    assert_fails(
        get(&[("username", "nobody"), ("password", "wrong")]),
        ErrorKind::Authentication,
        "authentication failed",
    );
}
