//! Takes out of a manifest what means nothing, but what a server-side apply would misread or refuse.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::api::ObjectRef;

/// Whether the group is one of Kubernetes itself.
pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// A null stands for an absent field, as it does to `kubectl apply`. In the content of a custom kind it can be a value,
/// so there the API server decides.
pub fn tidy(object: &mut Value, id: &ObjectRef) {
    // In a ConfigMap, a key without a value is how YAML writes an empty setting. A CRD holds values of its own kind.
    let keeps_nulls = !is_built_in(&id.group) || id.is("", "ConfigMap") || id.is_definition();
    tidy_value(if keeps_nulls { &mut object["metadata"] } else { object });
}

fn tidy_value(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy_value),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            if let Some(Value::Array(variables)) = fields.get_mut("env") {
                drop_overridden(variables);
            }
            fields.values_mut().for_each(tidy_value);
            // Templates leave these behind. The API server stores them, and then cannot track the object's fields.
            for list in ["imagePullSecrets", "secrets"] {
                if let Some(Value::Array(references)) = fields.get_mut(list) {
                    references.retain(|item| !item.is_null() && *item != json!({}) && *item != json!({"name": ""}));
                }
            }
        }
        _ => {}
    }
}

/// Of two variables with one name the last wins, unless a `$(NAME)` may read the first.
fn drop_overridden(variables: &mut Vec<Value>) {
    let values = variables.iter().filter_map(|variable| variable["value"].as_str());
    let references = values.flat_map(|value| value.split("$(").skip(1)).filter_map(|rest| rest.split_once(')'));
    let read: HashSet<String> = references.map(|(name, _)| name.into()).collect();
    let mut later = HashSet::new();
    variables.reverse();
    variables.retain(|variable| {
        variable["name"].as_str().is_none_or(|name| later.insert(name.to_owned()) || read.contains(name))
    });
    variables.reverse();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidied(group: &str, kind: &str, mut object: Value) -> Value {
        tidy(&mut object, &ObjectRef::new(group, kind, "shop", "web"));
        object
    }

    #[test]
    fn a_null_is_an_absent_field_except_where_it_can_be_a_value() {
        let object = json!({"metadata": {"labels": {"a": null}}, "data": {"cpu": null}});
        assert_eq!(tidied("apps", "Deployment", object.clone()), json!({"metadata": {"labels": {}}, "data": {}}));
        for (group, kind) in [("", "ConfigMap"), ("example.com", "Widget")] {
            assert_eq!(tidied(group, kind, object.clone()), json!({"metadata": {"labels": {}}, "data": {"cpu": null}}));
        }
    }

    #[test]
    fn an_overridden_variable_goes_unless_another_reads_it() {
        let pod = |variables: &[(&str, &str)]| {
            let env: Value = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            json!({"spec": {"containers": [{"env": env}]}})
        };
        assert_eq!(tidied("", "Pod", pod(&[("A", "1"), ("B", "2"), ("A", "3")])), pod(&[("B", "2"), ("A", "3")]));
        let extended = pod(&[("PATH", "/bin"), ("PATH", "$(PATH):/opt")]);
        assert_eq!(tidied("", "Pod", extended.clone()), extended);
    }
}
