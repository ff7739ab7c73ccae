//! Health rules that users write in CEL.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ::cel::{Context, Program};
use serde_json::Value;

use super::{Health, health, unsettled};
use crate::api::HealthCheck;

/// Bounds the loop steps of one evaluation, since nested loops let a short expression run for ever.
const STEPS: u32 = 20_000;
/// The parser and the evaluator recurse, with large frames.
const STACK_BYTES: usize = 64 << 20;

/// A sync's compiled `healthChecks`.
#[derive(Clone, Default)]
pub struct HealthChecks(Arc<[Check]>);

struct Check {
    group: String,
    kind: String,
    current: Program,
    /// The text of `current`.
    source: String,
    failed: Option<Program>,
}

impl HealthChecks {
    /// The error names the field at fault.
    pub fn compile(checks: &[HealthCheck]) -> Result<Self, String> {
        let compiled = checks.iter().enumerate().map(|(index, check)| {
            let compile = |field: &str, source: &str| {
                on_large_stack(|| Program::compile(source).map_err(|error| error.to_string()))
                    .map_err(|error| format!("spec.healthChecks[{index}].{field} is not valid CEL: {error}"))
            };
            Ok(Check {
                group: check.api_version.rsplit_once('/').map_or("", |(group, _)| group).into(),
                kind: check.kind.clone(),
                current: compile("current", &check.current)?,
                source: check.current.clone(),
                failed: check.failed.as_deref().map(|source| compile("failed", source)).transpose()?,
            })
        });
        compiled.collect::<Result<_, String>>().map(Self)
    }

    pub fn covers(&self, group: &str, kind: &str) -> bool {
        self.find(group, kind).is_some()
    }

    /// The health of a whole object, by its kind's check if there is one and by the built-in rules otherwise.
    pub fn health(&self, group: &str, kind: &str, object: &Value) -> Health {
        let Some(check) = self.find(group, kind) else { return health(group, kind, object) };
        unsettled(object).unwrap_or_else(|| {
            on_large_stack(|| check.evaluate(object))
                .unwrap_or_else(|error| Health::waiting(format!("its health check cannot be evaluated: {error}")))
        })
    }

    fn find(&self, group: &str, kind: &str) -> Option<&Check> {
        self.0.iter().find(|check| check.group == group && check.kind == kind)
    }
}

impl Check {
    fn evaluate(&self, object: &Value) -> Result<Health, String> {
        let budget = Budget(AtomicU32::new(0));
        let mut context = Context::default();
        context.set_interrupt(&budget);
        for (name, value) in object.as_object().into_iter().flatten() {
            context.add_variable_from_value(name.as_str(), to_cel(value));
        }
        // A status that lacks the fields of `failed` has not failed.
        if self.failed.as_ref().is_some_and(|failed| failed.execute(&context) == Ok(cel::Value::Bool(true))) {
            return Ok(Health::Failed("its health check says that it failed".into()));
        }
        // Other errors are not shown, since they quote the object's values.
        match self.current.execute(&context) {
            Ok(cel::Value::Bool(true)) => Ok(Health::Current),
            Ok(cel::Value::Bool(false)) => Ok(Health::waiting("its health check is not true yet")),
            Ok(_) => Err("`current` does not give true or false".into()),
            Err(cel::ExecutionError::NoSuchKey(name) | cel::ExecutionError::UndeclaredReference(name))
                if self.source.contains(name.as_str()) =>
            {
                Err(format!("there is no field {name}"))
            }
            Err(_) => Err(format!("`current` mixes types, looks up a missing key, or takes more than {STEPS} steps")),
        }
    }
}

struct Budget(AtomicU32);

impl cel::Interrupt for Budget {
    fn is_interrupted(&self) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) > STEPS
    }
}

/// Kubernetes has signed integers only, whereas the crate's own conversion makes positive numbers unsigned.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(0.0).into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), to_cel(value)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

/// Also turns a panic in the CEL crate into an error on this one check.
fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread
            .map_err(|error| error.to_string())?
            .join()
            .unwrap_or_else(|_| Err("the expression is not supported".into()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(current: &str, object: &Value) -> Result<Health, String> {
        let failed = Some("status.phase == 'Broken'".into());
        let check = HealthCheck {
            api_version: "example.com/v1".into(),
            kind: "Widget".into(),
            current: current.into(),
            failed,
        };
        Ok(HealthChecks::compile(&[check])?.health("example.com", "Widget", object))
    }

    #[test]
    fn failed_comes_first_and_neither_counts_for_an_older_spec() {
        let ready = "status.conditions.exists(c, c.type == 'Up') && status.count - 1 >= 0";
        let mut widget = json!({"metadata": {"generation": 2}, "status": {"count": 1, "conditions": [{"type": "Up"}]}});
        assert_eq!(evaluate(ready, &widget), Ok(Health::Current));
        widget["status"]["phase"] = "Broken".into();
        assert!(matches!(evaluate(ready, &widget), Ok(Health::Failed(_))));
        widget["status"]["observedGeneration"] = 1.into();
        assert!(matches!(evaluate(ready, &widget), Ok(Health::InProgress(_))));
    }

    #[test]
    fn an_expression_that_cannot_be_evaluated_waits_and_shows_no_value() {
        let widget = json!({"spec": {"password": "hunter2", "items": vec![0; 100]}});
        let endless =
            "spec.items.all(a, spec.items.all(b, spec.items.all(c, spec.items.all(d, spec.items.all(e, true)))))";
        for current in ["status.ready", "spec.password", "spec.password + 1 == 2", "spec[spec.password]", endless] {
            let health = evaluate(current, &widget).unwrap();
            assert!(matches!(&health, Health::InProgress(why) if !why.contains("hunter2")), "{current}: {health:?}");
        }
    }

    #[test]
    fn bad_syntax_names_the_field_and_deep_nesting_does_not_crash() {
        assert!(evaluate("status.(", &json!({})).unwrap_err().contains("spec.healthChecks[0].current"));
        let nested = format!("{}false{}", "(".repeat(500), ")".repeat(500));
        assert_ne!(evaluate(&nested, &json!({})), Ok(Health::Current));
    }
}
