//! What the real `helm` makes of many templates, in few runs.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::pools::DATA;
use crate::support::tool;

type Outcome = Result<Vec<u8>, String>;

/// An error ends a run of `helm template`, so the cases that are not `expected` to render go through `helm lint`
/// first, which takes many charts at once.
pub fn render_all(cases: &[String], expected: &[bool]) -> Vec<Outcome> {
    let mut outcomes: Vec<Outcome> = vec![Ok(Vec::new()); cases.len()];
    let doubtful: Vec<usize> = (0..cases.len()).filter(|case| !expected[*case]).collect();
    lint(cases, &doubtful, &mut outcomes);
    if template(cases, &mut outcomes).is_err() {
        let others: Vec<usize> = (0..cases.len()).filter(|case| expected[*case]).collect();
        lint(cases, &others, &mut outcomes);
        template(cases, &mut outcomes).unwrap();
    }
    outcomes
}

fn helm(directory: &Path) -> Command {
    let mut command = Command::new(tool("helm"));
    command.current_dir(directory).env_clear().env("HOME", directory).env("TZ", "UTC");
    command
}

/// A chart that prints each chosen case's output in base64, under its number.
fn write_chart(directory: &Path, cases: &[String], chosen: &[usize]) {
    fs::create_dir_all(directory.join("templates")).unwrap();
    fs::write(directory.join("Chart.yaml"), "apiVersion: v2\nname: c\nversion: 1.0.0\n").unwrap();
    fs::write(directory.join("data"), DATA).unwrap();
    let mut main = "{{ $data := .Files.Get \"data\" | fromYaml }}\n".to_owned();
    for case in chosen {
        fs::write(directory.join(format!("templates/_{case}")), &cases[*case]).unwrap();
        main += &format!("case{case}: \"{{{{ include \"c/templates/_{case}\" (deepCopy $data) | b64enc }}}}\"\n");
    }
    fs::write(directory.join("templates/main.yaml"), main).unwrap();
}

fn lint(cases: &[String], chosen: &[usize], outcomes: &mut [Outcome]) {
    let directory = tempfile::tempdir().unwrap();
    for case in chosen {
        write_chart(&directory.path().join(case.to_string()), cases, &[*case]);
    }
    let output = helm(directory.path()).arg("lint").args(chosen.iter().map(usize::to_string)).output().unwrap();
    for report in String::from_utf8_lossy(&output.stdout).split("==> Linting ").skip(1) {
        let (case, report) = report.split_once('\n').unwrap();
        if let (Ok(case), Some((_, error))) = (case.parse::<usize>(), report.split_once("[ERROR] templates/: ")) {
            outcomes[case] = Err(error.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }
}

/// Renders the cases that have not failed yet.
fn template(cases: &[String], outcomes: &mut [Outcome]) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    let chosen: Vec<usize> = (0..cases.len()).filter(|case| outcomes[*case].is_ok()).collect();
    write_chart(directory.path(), cases, &chosen);
    let output = helm(directory.path()).args(["template", "."]).output().unwrap();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if let Some((case, encoded)) = line.strip_prefix("case").and_then(|line| line.split_once(": ")) {
            outcomes[case.parse::<usize>().unwrap()] = Ok(STANDARD.decode(encoded.trim_matches('"')).unwrap());
        }
    }
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}
