//! Where an object goes that states no namespace.

use serde_json::json;

use crate::support::{SYSTEM_NAMESPACE, World, config_map, eventually};

#[test]
fn nothing_lands_beside_the_controller_unless_the_spec_says_so() {
    let world = World::new();
    let (system, fresh) = (world.within(SYSTEM_NAMESPACE), world.within(&format!("{}-new", world.name)));
    let mut placed = config_map("placed", "one");
    placed["metadata"]["namespace"] = world.name.as_str().into();
    let commit = world.repo.write("a.yaml", config_map(&world.name, "one")).write("b.yaml", placed).commit();
    let sync = world.sync_in(&system, &world.name, json!({}));
    let message = sync.wait_for_reason("Ready", "BuildFailed");
    assert!(message.contains("a.yaml") && message.contains("spec.defaultNamespace"), "{message}");
    assert!(!system.exists("ConfigMap", &world.name));

    sync.patch(json!({"defaultNamespace": fresh.namespace, "createNamespace": true}));
    sync.wait_applied(&commit);
    assert!(fresh.exists("ConfigMap", &world.name) && world.exists("ConfigMap", "placed"));

    // The namespace is no member, so another sync can ask for it too, and no prune takes it.
    let repo = world.another_repo("other");
    let commit = repo.write("c.yaml", config_map("shared", "one")).commit();
    let spec = json!({"source": {"url": repo.url}, "defaultNamespace": fresh.namespace, "createNamespace": true});
    world.sync(spec).wait_applied(&commit);
    sync.patch(json!({"defaultNamespace": world.name}));
    eventually("the object to move", || !fresh.exists("ConfigMap", &world.name));
    sync.reconcile();
    assert!(fresh.exists("ConfigMap", "shared"));
    assert_eq!(sync.condition("PruneHeld")["status"], "False");
}
