//! Installs other projects' charts with Helm, and adopts each.
//!
//! `KUSYNC_CHARTS` names a folder with a `chart.tgz` in any number of its subfolders. `KUSYNC_CHARTS_SAMPLE=3/9` takes
//! every ninth of them, starting with the one at index 3.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::adoption::helm;
use crate::support::{Api, ClusterOptions, TestSync, World, eventually, run};

const KINDS: [&str; 7] = ["Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "Pod", "Secret"];

fn charts() -> Vec<PathBuf> {
    let folder = std::env::var("KUSYNC_CHARTS").expect("KUSYNC_CHARTS names a folder of charts");
    let sample = std::env::var("KUSYNC_CHARTS_SAMPLE").unwrap_or_else(|_| "0/1".into());
    let (first, step) = sample.split_once('/').expect("a sample is written as 3/9");
    let all = glob::glob(&format!("{folder}/**/chart.tgz")).unwrap().flatten();
    all.skip(first.parse().unwrap()).step_by(step.parse().unwrap()).collect()
}

/// The uid and the spec or data of each workload and Secret.
fn essence(api: &Api) -> BTreeMap<String, Value> {
    let objects = KINDS.iter().flat_map(|kind| api.list(kind).into_iter().map(move |object| (kind, object)));
    let entry = |(kind, object): (_, Value)| {
        let metadata = &object["metadata"];
        (format!("{kind}/{}", metadata["name"]), json!([metadata["uid"], object["spec"], object["data"]]))
    };
    objects.map(entry).collect()
}

fn adopt(world: &World, api: &Api, sync: &TestSync, before: &BTreeMap<String, Value>) -> Result<(), String> {
    let synced = eventually("an outcome", || {
        Some(sync.condition("Synced")).filter(|it| {
            it["reason"].as_str().is_some_and(|reason| reason != "Progressing")
                || it["message"].to_string().contains("hook")
        })
    });
    if synced["status"] != "True" {
        return Err(format!("{}: {}", synced["reason"], synced["message"]));
    }
    let mark = world.mark();
    world.controller.restart();
    sync.reconcile();
    let after = essence(api);
    if let Some(name) = before.keys().chain(after.keys()).find(|name| before.get(*name) != after.get(*name)) {
        let patch = json_patch::diff(&json!(before.get(name)), &json!(after.get(name)));
        return Err(format!(
            "{name} changed at {:?}",
            patch.iter().map(|it| it.path().to_string()).collect::<Vec<_>>()
        ));
    }
    match world.member_writes_since(mark).first() {
        Some(write) => Err(format!("after a restart it wrote {}", write.name)),
        None => Ok(()),
    }
}

/// `None` if Helm cannot install the chart. No kubelet runs, so Helm is told to leave out the hooks that it would wait for.
fn try_chart(world: &World, index: usize, archive: &Path) -> Option<Result<(), String>> {
    let name = format!("r{index}");
    let api = world.tenant(&name);
    let installed = helm(&api, &["install", &name, archive.to_str().unwrap(), "--no-hooks"]).output().unwrap();
    let outcome = installed.status.success().then(|| {
        let unpacked = tempfile::tempdir().unwrap();
        run(Command::new("tar").args(["--strip-components=1", "-xf"]).arg(archive).current_dir(&unpacked));
        let repo = world.another_repo(&name);
        repo.copy(&unpacked, "chart").git(&["add", "--force", "."]);
        repo.commit();
        let before = essence(&api);
        let spec = json!({"source": {"url": repo.url}, "path": "chart", "helm": {}, "defaultNamespace": api.namespace});
        let sync = world.sync_named(&name, spec);
        let outcome = catch_unwind(AssertUnwindSafe(|| adopt(world, &api, &sync, &before)));
        let outcome = outcome.unwrap_or_else(|_| Err(format!("it did not settle: {}", sync.condition("Synced"))));
        sync.delete();
        outcome
    });
    // Nothing serves these, so they would stop the next chart.
    let interceptors = "validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices";
    api.kubectl(&["delete", interceptors, "--selector", "!kube-aggregator.kubernetes.io/automanaged"]);
    outcome
}

#[test]
#[ignore = "needs a folder of charts in KUSYNC_CHARTS"]
fn real_charts_are_adopted_with_no_workload_or_secret_changed_and_stay_quiet() {
    let world = World::private(ClusterOptions { controller_manager: false, ..ClusterOptions::default() });
    world.controller.start();
    let mut outcomes = Vec::new();
    for (index, archive) in charts().iter().enumerate() {
        let outcome = try_chart(&world, index, archive);
        eprintln!("{}: {outcome:?}", archive.display());
        outcomes.extend(outcome);
    }
    let adopted = outcomes.iter().filter(|outcome| outcome.is_ok()).count();
    eprintln!("{adopted} of the {} charts that Helm installs were adopted", outcomes.len());
    assert!(adopted > 0 && adopted * 100 >= outcomes.len() * 95);
}
