//! Servers that misbehave, and a cache that is damaged or full.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::Duration;

use kustomize::Files;
use kusync::source::{Config, Credentials, ErrorKind, Limits, Policy, Reference, Request, Sources};

use crate::fixtures::{Authority, Client, Fault, HttpHost, assert_fails, noise, read, request, secret};
use crate::support::{Repo, eventually};

const SHORT: Duration = Duration::from_millis(500);

/// About 55 kB when packed.
fn filled(host: &HttpHost, seed: u64) -> Repo {
    let repo = host.repo(&seed.to_string());
    repo.write("a", "one").write("noise", noise(seed, 100_000)).commit();
    repo
}

fn limited(limits: Limits) -> Client {
    Client::with(Policy::controller(vec![]), limits)
}

#[test]
fn each_fault_of_a_server_is_named_and_leaves_nothing_behind() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = filled(&host, 1);
    for (fault, kind, words) in [
        (Fault::Status(429), ErrorKind::Network, "limiting the rate of requests (HTTP 429"),
        (Fault::Status(502), ErrorKind::Network, "HTTP 502"),
        (Fault::Status(403), ErrorKind::Authentication, "access is denied"),
        (Fault::Status(200), ErrorKind::Invalid, "use the clone URL"),
        (Fault::BreakInPack, ErrorKind::Network, "broke off"),
        (Fault::GarblePack, ErrorKind::Cache, "cannot store what the server sent"),
    ] {
        host.fail(Some(fault));
        assert_fails(client.head(&repo.url), kind, words);
    }
    for fault in [Fault::Stall, Fault::StallInPack] {
        host.fail(Some(fault));
        assert_fails(client.fetch(&request(&repo.url), SHORT), ErrorKind::Network, "did not finish within 500ms");
    }
    host.fail(None);
    assert_eq!(read(&client.head(&repo.url).unwrap(), "/a"), "one");
    let [mirror] = &client.mirrors()[..] else { panic!("{:?}", client.mirrors()) };
    assert_eq!(fs::read_dir(mirror.join("pack")).unwrap().count(), 2);
}

#[test]
fn a_server_that_asks_for_a_pause_is_left_alone_by_every_ref() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = filled(&host, 1);
    let commit = client.head(&repo.url).unwrap().commit();
    host.take_seen();
    host.fail(Some(Fault::RetryAfter(900)));
    assert_eq!(client.head(&repo.url).unwrap_err().retry_after(), Some(Duration::from_secs(900)));
    assert!(client.get(&repo.url, Reference::Branch("main".into())).unwrap_err().retry_after().is_some());
    assert!(client.get(&repo.url, Reference::Commit(commit)).is_ok());
    assert_eq!(host.take_seen().len(), 1);

    let brief = filled(&host, 2);
    host.fail(Some(Fault::RetryAfter(1)));
    assert!(client.head(&brief.url).is_err());
    host.fail(None);
    eventually("the pause to end", || client.head(&brief.url).is_ok());
}

#[test]
fn a_pack_that_is_cut_short_under_a_reader_is_fetched_again() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = filled(&host, 1);
    for (extension, length) in [("pack", 0), ("pack", 5000), ("idx", 0), ("idx", 100)] {
        let snapshot = client.head(&repo.url).unwrap();
        read(&snapshot, "/noise");
        let file = fs::File::options().write(true).open(client.packs()[0].with_extension(extension));
        file.unwrap().set_len(length).unwrap();
        assert!(snapshot.read(Path::new("/noise"), u64::MAX).is_err() && snapshot.is_damaged());
    }
    assert_eq!(read(&client.head(&repo.url).unwrap(), "/noise"), noise(1, 100_000));
}

#[test]
fn a_tls_handshake_that_gets_no_answer_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let credentials = Credentials::from_secret(&secret(&[("ca.crt", &Authority::new().pem)])).unwrap();
    let request = Request { credentials, ..request(&format!("https://{}/app.git", silent.local_addr().unwrap())) };
    assert_fails(Client::controller().fetch(&request, SHORT), ErrorKind::Network, "timed out");
}

#[test]
fn a_stalled_fetch_holds_up_no_other_repository_and_no_one_past_their_timeout() {
    let (stalled, healthy, client) = (HttpHost::plain(), HttpHost::plain(), Client::controller());
    let (slow, quick) = (filled(&stalled, 1), filled(&healthy, 2));
    stalled.fail(Some(Fault::StallInPack));
    thread::scope(|scope| {
        let patient = scope.spawn(|| client.head(&slow.url));
        eventually("the pack to start", || stalled.take_seen().iter().any(|seen| seen.pack.is_some()));

        let outcomes = (client.head(&quick.url), client.fetch(&request(&slow.url), SHORT));
        client.tidy();
        stalled.fail(None);
        assert!(outcomes.0.is_ok());
        assert_fails(outcomes.1, ErrorKind::Network, "timed out");
        assert_eq!(read(&patient.join().unwrap().unwrap(), "/a"), "one");
    });
}

#[test]
fn fetches_of_one_commit_at_once_receive_one_pack() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = filled(&host, 1);
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(read(&client.head(&repo.url).unwrap(), "/a"), "one"));
        }
    });
    assert_eq!(host.take_seen().iter().filter(|seen| seen.pack.is_some()).count(), 1);
}

#[test]
fn a_damaged_mirror_is_fetched_again() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = filled(&host, 1);
    let damages: [fn(&Path); 4] = [
        |pack| fs::write(pack, "").unwrap(),
        |pack| fs::write(pack.with_extension("idx"), noise(1, 3000)).unwrap(),
        |pack| fs::remove_file(pack).unwrap(),
        |pack| fs::remove_dir_all(pack.ancestors().nth(3).unwrap()).unwrap(),
    ];
    for damage in damages {
        let before = client.head(&repo.url).unwrap();
        read(&before, "/noise");
        damage(&client.packs()[0]);

        let after = client.head(&repo.url).unwrap();
        assert!(before.is_damaged() && after != before);
        assert!(before.read(Path::new("/noise"), u64::MAX).unwrap_err().to_string().contains("damaged"));
        assert_eq!(read(&after, "/noise"), noise(1, 100_000));
    }
}

#[test]
fn damage_that_keeps_size_and_date_is_never_read_as_content() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let repo = filled(&host, 1);
    let snapshot = client.head(&repo.url).unwrap();
    let pack = fs::File::options().write(true).open(&client.packs()[0]).unwrap();
    let modified = pack.metadata().unwrap().modified().unwrap();
    std::os::unix::fs::FileExt::write_all_at(&pack, b"rot", 30_000).unwrap();
    pack.set_modified(modified).unwrap();

    assert!(snapshot.read(Path::new("/noise"), u64::MAX).is_err() && snapshot.is_damaged());
    assert_eq!(read(&client.head(&repo.url).unwrap(), "/noise"), noise(1, 100_000));
}

#[test]
fn an_oversized_repository_is_refused_at_the_limit() {
    let (host, client) = (HttpHost::plain(), limited(Limits { repository: 16 << 10, ..Limits::default() }));
    let repo = filled(&host, 1);
    assert_fails(client.head(&repo.url), ErrorKind::TooLarge, "the repository is larger than the limit of 16 KiB");
    repo.remove("noise").commit();
    assert!(client.head(&repo.url).is_ok());
}

#[test]
fn a_file_that_unpacks_to_too_much_is_refused() {
    let host = HttpHost::plain();
    let repo = host.repo("app");
    fs::File::create(repo.dir.join("zeros")).unwrap().set_len((128 << 20) + 1).unwrap();
    repo.git(&["config", "core.compression", "1"]);
    repo.git(&["config", "core.bigFileThreshold", "1m"]);
    repo.commit();
    assert_fails(Client::controller().head(&repo.url), ErrorKind::TooLarge, "a file in the repository is larger");
}

#[test]
fn a_full_cache_gives_up_the_mirrors_that_nothing_holds() {
    let (host, client) = (HttpHost::plain(), limited(Limits { cache: 128 << 10, ..Limits::default() }));
    let [first, second, third] = [1, 2, 3].map(|seed| filled(&host, seed).url);
    let (kept, dropped) = (client.head(&first).unwrap(), client.head(&second).unwrap());
    assert_fails(client.head(&third), ErrorKind::CacheFull, "limit of 128 KiB");

    drop(dropped);
    assert_eq!(read(&client.head(&third).unwrap(), "/a"), "one");
    assert_eq!(read(&kept, "/noise"), noise(1, 100_000));
    assert_eq!(client.mirrors().len(), 2);
}

#[test]
fn tidying_drops_idle_mirrors_once_no_snapshot_is_held() {
    let host = HttpHost::plain();
    let url = filled(&host, 1).url;
    for (unused, left) in [(Duration::ZERO, 0), (Duration::from_secs(3600), 1)] {
        let client = limited(Limits { unused, ..Limits::default() });
        let snapshot = client.head(&url).unwrap();
        client.tidy();
        assert_eq!(read(&snapshot, "/a"), "one");
        drop(snapshot);
        client.tidy();
        assert_eq!(client.mirrors().len(), left);
    }
}

#[test]
fn opening_a_cache_deletes_abandoned_mirrors_and_nothing_else() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let live = client.head(&filled(&host, 1).url).unwrap();
    let [abandoned, foreign] = ["kusync-mirror-old", "notes"].map(|name| client.cache.path().join(name));
    for directory in [&abandoned, &foreign] {
        fs::create_dir_all(directory.join("pack")).unwrap();
    }
    let config = Config { cache_dir: client.cache.path().into(), policy: Policy::local(), limits: Limits::default() };
    Sources::open(config).unwrap();
    assert!(!abandoned.exists() && foreign.exists());
    assert_eq!(client.packs().len(), 1);
    assert_eq!(read(&live, "/a"), "one");
}
