//! What a directory without a kustomization leaves out.

use serde_json::json;

use crate::fixture::{Fixture, assert_contains, names};
use crate::support::config_map;

#[test]
fn sourceignore_files_count_from_the_top_down_and_the_spec_wins() {
    let fixture = Fixture::new();
    let files = "a b.tmp top sub/top sub/c sub/d.tmp docs/e docs/keep deep/x/y/gen/f base/g spec";
    for file in files.split(' ') {
        fixture.repo.write(&format!("apps/{file}.yaml"), config_map(&file.replace('/', "-"), ""));
    }
    fixture.repo.write("apps/docs/broken.yaml", "{{ [").write("apps/base/kustomization.yaml", "resources: [absent]");
    let top = "\u{feff}*.tmp.yaml\r\n# a.yaml\r\n\r\ndocs/  \r\n!keep.yaml\r\n/apps/top.yaml\r\napps/**/gen\r\na.yaml/\r\nbase\r\n";
    fixture.repo.write(".sourceignore", top).write("apps/sub/.sourceignore", "!d.*\n/c.yaml");
    let render = fixture.render(json!({"path": "apps", "sourceIgnore": "spec.yaml\n!b.tmp.yaml"})).unwrap();
    assert_eq!(names(&render), ["a", "b.tmp", "docs-keep", "sub-d.tmp", "sub-top"]);

    fixture.repo.write("apps/docs/e.yaml", "changed");
    assert!(render.read_set.holds_in(&fixture.snapshot()));
    fixture.repo.write(".sourceignore", "");
    assert!(!render.read_set.holds_in(&fixture.snapshot()));
}

#[test]
fn a_path_that_is_ignored_whole_is_an_error_and_not_empty() {
    let fixture = Fixture::new();
    fixture.repo.write("apps/a.yaml", config_map("a", "")).write(".sourceignore", "/*\n!/clusters\n");
    assert_contains(fixture.render(json!({"path": "apps"})).unwrap_err(), &["apps", ".sourceignore"]);
}

#[test]
fn a_chart_below_a_plain_directory_is_left_out_with_a_warning() {
    let fixture = Fixture::new();
    crate::tools::write_chart(&fixture.repo.dir.join("charts/web"), "1.0.0");
    fixture.repo.write("a.yaml", config_map("a", ""));
    let render = fixture.render(json!({})).unwrap();
    assert_eq!(names(&render), ["a"]);
    assert_contains(render.warnings.concat(), &["charts/web/Chart.yaml", "left out"]);
    fixture.repo.write(".sourceignore", "charts/");
    assert_eq!(fixture.render(json!({})).unwrap().warnings, [""; 0]);
}
