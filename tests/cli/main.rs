//! The commands, through the real binary.

#[path = "../support/mod.rs"]
pub mod support;

mod adoption;
mod control;
mod conventions;
mod diff;
mod edit;
mod import;
mod import_charts;
mod import_sets;
mod import_write;
mod inspect;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use support::{Api, KUSYNC};

/// A finished run of the binary.
#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that fails early does not read its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().expect("no signal"),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output has each of these; runs of spaces count as one.
    #[track_caller]
    fn prints(self, expected: &[&str]) -> Self {
        has_all(&self.stdout, expected);
        self
    }

    #[track_caller]
    fn complains(self, expected: &[&str]) -> Self {
        has_all(&self.stderr, expected);
        self
    }

    #[track_caller]
    fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

#[track_caller]
fn has_all(text: &str, expected: &[&str]) {
    let squeeze = |text: &str| text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for wanted in expected {
        assert!(squeeze(text).contains(&squeeze(wanted)), "no {wanted:?} in:\n{text}");
    }
}

/// Runs against the cluster, with the identity and namespace of `api`.
fn kusync(api: &Api, args: &[&str]) -> Ran {
    Ran::of(api.command(KUSYNC).args(args), "")
}

/// A program that can reach no cluster.
fn offline(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("KUBECONFIG", "/nonexistent/kubeconfig");
    command
}
