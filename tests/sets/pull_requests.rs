//! Pull requests on a real Gitea.

use serde_json::json;

use crate::support::{Gitea, World, config_map, eventually};
use crate::{TestSet, wait_for_value};

#[test]
fn a_labelled_pull_request_has_a_sync_at_its_commit_until_it_closes_and_a_fork_has_none() {
    let (gitea, world) = (Gitea::shared(), World::idle());
    world.controller.args(&["--private-hosts", "127.0.0.1"]).start();
    let (owner, guest) = (gitea.user("owner"), gitea.user("guest"));
    let repo = gitea.repo(&owner, "shop");
    let push = |value: &str| {
        repo.write("settings.yaml", config_map("settings", value)).commit();
        repo.git(&["push"]);
    };
    push("main");
    repo.git(&["checkout", "-b", "feature"]);
    push("one");
    repo.git(&["checkout", "-b", "plain"]);
    push("plain");
    repo.git(&["checkout", "feature"]);
    owner.api("PUT", "/repos/owner/shop/collaborators/guest", json!({"permission": "read"}));
    eventually("the branches", || {
        owner.api("GET", "/repos/owner/shop/branches", json!(null)).as_array().is_some_and(|it| it.len() == 3)
    });
    guest.api("POST", "/repos/owner/shop/forks", json!({}));
    owner.api("POST", "/repos/owner/shop/labels", json!({"name": "preview", "color": "#00aabb"}));
    for (author, head) in [(&owner, "feature"), (&owner, "plain"), (&guest, "guest:feature")] {
        author.api("POST", "/repos/owner/shop/pulls", json!({"head": head, "base": "main", "title": head}));
    }
    for number in [1, 3] {
        owner.api("POST", &format!("/repos/owner/shop/issues/{number}/labels"), json!({"labels": ["preview"]}));
    }

    world.secret("git", &[("username", &owner.name), ("password", &owner.password)]);
    let name = "pr-{{ .pullRequest.number }}";
    let set = TestSet::new(
        &world,
        json!({
            "source": {"url": repo.url, "secretRef": {"name": "git"}},
            "generators": [{"pullRequests": {"labels": ["preview"]}}],
            "template": {
                "metadata": {"name": name},
                "spec": {"path": null, "namePrefix": format!("{name}-"), "deletionPolicy": "Delete"},
            },
        }),
    );
    set.wait_ready_with(&["pr-1"]);
    wait_for_value(&world, "pr-1-settings", "one");
    push("two");
    wait_for_value(&world, "pr-1-settings", "two");

    owner.api("PATCH", "/repos/owner/shop/pulls/1", json!({"state": "closed"}));
    set.wait_ready_with(&[]);
    assert!(!world.exists("ConfigMap", "pr-1-settings"));
}
