//! Small repositories that would take gigabytes to build, all at once, in a controller with the chart's limit.

use serde_json::json;

use crate::fixture::assert_contains;
use crate::support::{Repo, World, config_map, eventually};

/// Documents that each stay below the limit on aliases.
fn write_aliases(repo: &Repo) {
    let levels = (1..6).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{},", level - 1).repeat(8)));
    let body = format!("k0: &k0 [a, b, c, d, e, f, g, h]\n{}", levels.collect::<String>());
    let document = |number| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a{number}}}\n{body}---\n");
    repo.write("aliases/a.yaml", (0..260).map(document).collect::<String>());
}

/// A megabyte, included 2,048 times.
fn write_bases(repo: &Repo) {
    for level in 0..11 {
        repo.write(&format!("base{level}/kustomization.yaml"), format!("resources: [../a{level}, ../b{level}]"));
        for side in ["a", "b"] {
            let kustomization = format!("{{namePrefix: {side}, resources: [../base{}]}}", level + 1);
            repo.write(&format!("{side}{level}/kustomization.yaml"), kustomization);
        }
    }
    repo.write("base11/kustomization.yaml", "resources: [a.yaml]");
    repo.write("base11/a.yaml", config_map("a", &"x".repeat(1_000_000)));
}

#[test]
fn builds_without_end_fail_alone_and_the_controller_stays_within_its_pod() {
    let world = World::new();
    write_aliases(&world.repo);
    write_bases(&world.repo);
    let commit = world.repo.write("honest/a.yaml", config_map("honest", "one")).commit();
    let paths = ["aliases", "base0", "aliases", "base0"].into_iter().enumerate();
    let bombs: Vec<_> =
        paths.map(|(number, path)| world.sync_named(&format!("bomb{number}"), json!({"path": path}))).collect();
    world.sync_named("honest", json!({"path": "honest"})).wait_applied(&commit);
    for bomb in &bombs {
        let refusal = || Some(bomb.condition("Ready")).filter(|ready| ready["reason"] == "BuildFailed");
        assert_contains(eventually("the build to fail", refusal), &["needs more than 192 MiB of memory"]);
    }
    let peak = world.controller.memory("VmHWM");
    println!("VmHWM: {peak} MiB");
    assert!(peak < 384.0, "{peak} MiB");
}
