//! `kusync template` beside the real `helm template`.

mod cluster;
mod flags;
mod loading;
mod mutated;
mod refusals;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{KUSYNC, run, tool};

/// A template that shows all values, with the Go type of `.Values.n`.
const SHOW_VALUES: &str = "kind: Values\ntype: {{ typeOf .Values.n | quote }}\nvalues: {{ toJson .Values }}\n";

/// A folder for charts, which is also the home of both programs.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, path: &str, content: impl ToString) -> &Self {
        let file = self.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content.to_string()).unwrap();
        self
    }

    /// A chart with the name of its folder, which shows its values. `about` adds to its Chart.yaml.
    fn chart(&self, dir: &str, about: Value) -> &Self {
        let mut metadata = json!({"apiVersion": "v2", "name": dir.rsplit('/').next(), "version": "1.0.0"});
        json_patch::merge(&mut metadata, &about);
        self.write(&format!("{dir}/Chart.yaml"), metadata).write(&format!("{dir}/templates/values.yaml"), SHOW_VALUES)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path()).env_clear().env("HOME", self.path());
        command
    }

    fn helm(&self, args: &[&str]) {
        run(self.command(tool("helm")).args(args));
    }

    fn template(&self, program: impl AsRef<Path>, args: &[&str]) -> Output {
        self.command(program).arg("template").args(args).output().unwrap()
    }

    /// What both print, or `None` if both refuse.
    #[track_caller]
    fn compare(&self, args: &[&str]) -> Option<String> {
        let [theirs, ours] = [tool("helm"), KUSYNC.into()].map(|program| self.template(program, args));
        let shown = |output: &Output| (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned());
        let complaints = [&ours, &theirs].map(|output| String::from_utf8_lossy(&output.stderr));
        assert_eq!(shown(&ours), shown(&theirs), "{args:?}: {complaints:?}");
        ours.status.success().then(|| shown(&ours).1)
    }

    #[track_caller]
    fn assert_renders_as_helm(&self, args: &[&str]) -> String {
        self.compare(args).unwrap_or_else(|| panic!("both refuse {args:?}: {}", self.refusal(args)))
    }

    /// Our message.
    #[track_caller]
    fn refusal(&self, args: &[&str]) -> String {
        let output = self.template(KUSYNC, args);
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]), "{args:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}
