//! Keys and known hosts, against OpenSSH's server.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use kusync::source::{Credentials, Error, ErrorKind, Reference, Request, Snapshot};

use crate::fixtures::{Client, SshHost, SshKey, TIMEOUT, assert_fails, noise, read, request, secret};
use crate::support::{Repo, run, tool};

/// The 2,048-bit prime of RFC 3526.
const GROUP_14: &str = "\
    FFFFFFFFFFFFFFFFC90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A08798E3404DDEF9519B3\
    CD3A431B302B0A6DF25F14374FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B0BFF5CB6F406B7EDEE386BFB5A899FA5\
    AE9F24117C4B1FE649286651ECE45B3DC2007CB8A163BF0598DA48361C55D39A69163FA8FD24CF5F83655D23DCA3AD961C62F356\
    208552BB9ED529077096966D670C354E4ABC9804F1746C08CA18217C32905E462E36CE3BE39E772C180E86039B2783A2EC07A28F\
    B5C55DF06F4C52C9DE2BCBF6955817183995497CEA956AE515D2261898FA051015728E5A8AACAA68FFFFFFFFFFFFFFFF";

struct Setup {
    host: SshHost,
    repo: Repo,
    key: SshKey,
    client: Client,
}

impl Setup {
    fn new(settings: &str) -> Self {
        let (host, key) = (SshHost::start(settings), SshKey::ed25519());
        host.authorize(&key);
        let repo = host.repo("it's here");
        repo.write("a", "one").commit();
        Self { host, repo, key, client: Client::controller() }
    }

    fn request(&self, url: &str, known_hosts: &str) -> Request {
        let data = secret(&[("identity", &self.key.private), ("known_hosts", known_hosts)]);
        Request { credentials: Credentials::from_secret(&data).unwrap(), ..request(url) }
    }

    fn knowing(&self, known_hosts: &str) -> Result<Snapshot, Error> {
        self.client.fetch(&self.request(&self.repo.url, known_hosts), TIMEOUT)
    }

    fn with_key(&self, private: &str, password: &str) -> Result<Snapshot, Error> {
        let data = [("identity", private), ("password", password), ("known_hosts", &self.host.known_hosts())];
        self.client.head_with(&self.repo.url, &data)
    }
}

#[test]
fn a_server_with_one_key_exchange_or_cipher_is_reached() {
    let setup = Setup::new("");
    let moduli = tempfile::NamedTempFile::new().unwrap();
    fs::write(&moduli, format!("20260101000000 2 6 100 2047 2 {GROUP_14}\n")).unwrap();
    for settings in [
        "KexAlgorithms ecdh-sha2-nistp256\nCiphers aes128-gcm@openssh.com",
        "KexAlgorithms ecdh-sha2-nistp384",
        "KexAlgorithms ecdh-sha2-nistp521",
        "KexAlgorithms diffie-hellman-group16-sha512",
        "KexAlgorithms sntrup761x25519-sha512@openssh.com",
        "KexAlgorithms mlkem768x25519-sha256",
        &format!("KexAlgorithms diffie-hellman-group-exchange-sha256\nModuliFile {}", moduli.path().display()),
    ] {
        setup.host.configure(settings);
        let snapshot = setup.knowing(&setup.host.known_hosts()).unwrap_or_else(|error| panic!("{settings}: {error}"));
        assert_eq!((read(&snapshot, "/a").as_str(), setup.host.disconnect()), ("one", 1));
    }
}

#[test]
fn polls_and_fetches_share_a_connection_and_survive_its_loss() {
    for settings in ["", "AcceptEnv GIT_PROTOCOL"] {
        let setup = Setup::new(settings);
        let request = setup.request(&setup.repo.url, &setup.host.known_hosts());
        let fetch = |reference| setup.client.fetch(&Request { reference, ..request.clone() }, TIMEOUT).unwrap();
        let skipped = setup.repo.write("a", "skipped").commit();
        setup.repo.write("a", "two").commit();
        // More polls than sshd allows channels at once.
        for _ in 0..12 {
            assert_eq!(read(&fetch(Reference::Head), "/a"), "two");
        }
        assert_eq!(read(&fetch(Reference::Commit(skipped)), "/a"), "skipped");
        assert_eq!(setup.host.disconnect(), 1);

        let large = noise(1, 500_000);
        setup.repo.write("a", &large).commit();
        assert!(read(&fetch(Reference::Head), "/a") == large);
    }
}

#[test]
fn keys_of_every_type_and_format_log_in() {
    let setup = Setup::new("");
    for (options, passphrase) in [
        ("-t ed25519", "open sesame"),
        ("-t ecdsa -b 384", ""),
        ("-t ecdsa -m PEM", ""),
        ("-t ecdsa -m PKCS8", "open sesame"),
        ("-t rsa -b 2048", ""),
        ("-t rsa -b 2048 -m PEM", "open sesame"),
    ] {
        let key = SshKey::generate(options, passphrase);
        setup.host.authorize(&key);
        let outcome = setup.with_key(&format!("\u{feff}{}", key.private.replace('\n', "\r\n")), passphrase);
        assert!(outcome.is_ok(), "{options}: {outcome:?}");
    }
}

#[test]
fn a_key_that_does_not_work_is_explained() {
    let setup = Setup::new("");
    let locked = SshKey::generate("-t ed25519", "open sesame");
    assert_fails(setup.with_key(&locked.private, ""), ErrorKind::Invalid, "put its passphrase in the key password");
    assert_fails(setup.with_key(&locked.private, "wrong"), ErrorKind::Invalid, "not the passphrase");
    assert_fails(setup.with_key(&locked.private, "open sesame"), ErrorKind::Authentication, "does not accept the key");
    assert_fails(setup.with_key(&locked.public, ""), ErrorKind::Invalid, "not an ed25519, ECDSA or RSA private key");
    assert_fails(setup.client.head(&setup.repo.url), ErrorKind::Authentication, "identity and known_hosts");
}

#[test]
fn a_key_that_would_take_hours_to_open_is_refused() {
    use base64::prelude::*;

    let key = SshKey::generate("-t ed25519", "open sesame").private;
    let mut bytes = BASE64_STANDARD.decode(key.lines().filter(|line| !line.contains('-')).collect::<String>()).unwrap();
    // After the name of the function come two lengths and 16 bytes of salt.
    let rounds = bytes.windows(6).position(|name| name == b"bcrypt").unwrap() + 6 + 4 + 4 + 16;
    bytes[rounds..rounds + 4].copy_from_slice(&1_000_000u32.to_be_bytes());
    let lines: Vec<_> = key.lines().collect();
    let slow = [lines[0], &BASE64_STANDARD.encode(bytes), lines[lines.len() - 1]].join("\n");
    let setup = Setup::new("");
    for slow in [format!("A note above the key\n{slow}"), slow] {
        assert_fails(setup.with_key(&slow, "open sesame"), ErrorKind::Invalid, "over 1000 rounds");
    }

    let huge = [lines[0], &BASE64_STANDARD.encode([0; 20_000]), lines[lines.len() - 1]].join("\n");
    assert_fails(setup.with_key(&huge, ""), ErrorKind::Invalid, "16384 bits");

    let key = SshKey::generate("-t ecdsa -m PKCS8", "");
    setup.host.authorize(&key);
    let encrypt = |options: &str| {
        let mut openssl = Command::new(tool("openssl"));
        run(openssl.args(["pkcs8", "-topk8", "-passout", "pass:open", "-in"]).arg(&key.path).args(options.split(' ')))
    };
    assert!(setup.with_key(&encrypt("-scrypt -scrypt_N 1024"), "open").is_ok());
    for (options, limit) in [("-iter 2000001", "over 2000000 iterations"), ("-scrypt -scrypt_p 9", "over 128 MiB")] {
        assert_fails(setup.with_key(&encrypt(options), "open"), ErrorKind::Invalid, limit);
    }
}

#[test]
fn known_hosts_work_in_all_their_forms() {
    let setup = Setup::new("");
    let host = &setup.host;
    let file = setup.repo.dir.join("known_hosts");
    fs::write(&file, host.known_hosts()).unwrap();
    run(Command::new(tool("ssh-keygen")).args(["-H", "-f"]).arg(&file));
    let hashed = fs::read_to_string(&file).unwrap();
    assert!(hashed.starts_with("|1|"));

    let mut forms = vec![
        hashed,
        format!("# comment\nunreadable line\ngit.test,[127.0.?.*]:{}\t{}", host.port, host.keys[0].public),
        format!("{}{}", host.line(&SshKey::ed25519()), host.known_hosts()),
        format!("@cert-authority {}", host.line(&host.authority)),
    ];
    forms.extend(host.keys.iter().map(|key| host.line(key)));
    for known_hosts in forms {
        let outcome = setup.knowing(&known_hosts);
        assert!(outcome.is_ok(), "{known_hosts}: {outcome:?}");
    }
}

#[test]
fn a_host_that_is_not_the_known_one_is_refused() {
    let setup = Setup::new("");
    let (host, stranger) = (&setup.host, SshKey::ed25519());
    let key = &host.keys[0].public;
    for (known_hosts, words) in [
        (String::new(), format!("is unknown; check the output of `ssh-keyscan -p {} 127.0.0.1`", host.port)),
        (format!("git.test {key}"), "is unknown".into()),
        (format!("*,![127.0.0.1]:* {key}"), "is unknown".into()),
        (host.line(&stranger), "does not match".into()),
        (format!("@cert-authority {}", host.line(&stranger)), "does not match".into()),
        (host.line(&SshKey::generate("-t ecdsa -b 521", "")), "no host key of a known type".into()),
        (format!("{}@revoked * {key}", host.known_hosts()), "is revoked".into()),
    ] {
        assert_fails(setup.knowing(&known_hosts), ErrorKind::Authentication, &words);
    }
}

#[test]
fn a_missing_repository_and_a_silent_server_are_named() {
    let setup = Setup::new("");
    let missing = setup.request(&format!("{}-typo", setup.repo.url), &setup.host.known_hosts());
    assert_fails(setup.client.fetch(&missing, TIMEOUT), ErrorKind::NotFound, "not appear to be a git repository");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ssh://git@{}/app", silent.local_addr().unwrap());
    let request = setup.request(&url, &format!("* {}", setup.key.public));
    assert_fails(setup.client.fetch(&request, Duration::from_millis(200)), ErrorKind::Network, "timed out");
}
