//! A PGP key, made by the real `gpg` in a home of its own.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::{run, tool};

pub struct Gpg {
    pub fingerprint: String,
    pub home: TempDir,
}

impl Gpg {
    /// `usage` and `expiry` as for `gpg --quick-generate-key`. The key is dated 2020.
    pub fn generate(algorithm: &str, usage: &str, expiry: &str) -> Self {
        // The path of the agent's socket must be short.
        let mut gpg = Self { fingerprint: String::new(), home: TempDir::new_in("/tmp").unwrap() };
        gpg.in_the_past(&["--quick-generate-key", "Test <test@example.com>", algorithm, usage, expiry]);
        let listing = gpg.run(&["--with-colons", "--list-keys"]);
        gpg.fingerprint = listing.lines().find_map(|line| line.strip_prefix("fpr")).unwrap().replace(':', "");
        gpg
    }

    pub fn ed25519() -> Self {
        Self::generate("ed25519", "sign", "never")
    }

    pub fn command(&self) -> Command {
        let mut gpg = Command::new(tool("gpg"));
        gpg.env("GNUPGHOME", self.home.path()).args(["--batch", "--pinentry-mode=loopback", "--passphrase="]);
        gpg
    }

    pub fn run(&self, args: &[&str]) -> String {
        run(self.command().args(args))
    }

    pub fn in_the_past(&self, args: &[&str]) {
        run(self.command().arg("--faked-system-time=20200101T000000!").args(args));
    }

    pub fn export(&self) -> String {
        self.run(&["--export", "--armor"])
    }

    pub fn revoke(&self) {
        let path = self.home.path().join(format!("openpgp-revocs.d/{}.rev", self.fingerprint));
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(":-----BEGIN", "-----BEGIN")).unwrap();
        self.run(&["--import", path.to_str().unwrap()]);
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        let _ = Command::new(tool("gpgconf")).env("GNUPGHOME", self.home.path()).args(["--kill", "all"]).status();
    }
}
