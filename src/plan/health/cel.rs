//! Health rules that users write in CEL.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ::cel::common::types::DYN_TYPE;
use ::cel::{Context, Deadline, Env, ExecutionError, IdedExpr, RuntimeOptions};
use serde_json::Value;

use super::{Health, budget, health, unsettled};
use crate::api::HealthCheck;

/// Bounds the loop steps of one evaluation, since nested loops let a short expression run for ever.
const STEPS: u64 = 20_000;
/// A step can be slow too, if it compares large values or compiles a pattern.
const LONGEST: Duration = Duration::from_secs(2);
/// The parser and the evaluator recurse, with large frames. An expression up to this depth fits any thread's stack.
const SHALLOW: usize = 12;
const LARGE_STACK_BYTES: usize = 64 << 20;
const UNSUPPORTED: &str = "the expression is not supported";

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(STEPS));
    // It fails only for a name that is taken.
    let _ = environment.add_overload(budget::CHARGE, budget::CHARGE, vec![DYN_TYPE], budget::charge);
    Arc::new(environment)
});

/// A sync's compiled `healthChecks`.
#[derive(Clone, Default)]
pub struct HealthChecks(Arc<[Check]>);

struct Check {
    group: String,
    kind: String,
    current: Expression,
    failed: Option<Expression>,
}

struct Expression {
    source: String,
    tree: IdedExpr,
    depth: usize,
}

impl HealthChecks {
    /// The error names the field at fault.
    pub fn compile(checks: &[HealthCheck]) -> Result<Self, String> {
        let compiled = checks.iter().enumerate().map(|(index, check)| {
            let compile = |field: &str, source: &str| {
                on_large_stack(|| Expression::compile(source))
                    .map_err(|error| format!("spec.healthChecks[{index}].{field} is not valid CEL: {error}"))
            };
            Ok(Check {
                group: check.api_version.rsplit_once('/').map_or("", |(group, _)| group).into(),
                kind: check.kind.clone(),
                current: compile("current", &check.current)?,
                failed: check.failed.as_deref().map(|source| compile("failed", source)).transpose()?,
            })
        });
        compiled.collect::<Result<_, String>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, group: &str, kind: &str) -> bool {
        self.find(group, kind).is_some()
    }

    /// The health of a whole object, by its kind's check if there is one and by the built-in rules otherwise.
    pub fn health(&self, group: &str, kind: &str, object: &Value) -> Health {
        let Some(check) = self.find(group, kind) else { return health(group, kind, object) };
        unsettled(object).unwrap_or_else(|| {
            let evaluate = || check.evaluate(object);
            let is_shallow = check.expressions().all(|expression| expression.depth <= SHALLOW);
            let result = if is_shallow { without_panic(evaluate) } else { on_large_stack(evaluate) };
            result.unwrap_or_else(|error| Health::waiting(format!("its health check cannot be evaluated: {error}")))
        })
    }

    fn find(&self, group: &str, kind: &str) -> Option<&Check> {
        self.0.iter().find(|check| check.group == group && check.kind == kind)
    }
}

impl Expression {
    fn compile(source: &str) -> Result<Self, String> {
        let mut tree = ENVIRONMENT.parser().parse(source).map_err(|error| error.to_string())?;
        let depth = budget::add_charges(&mut tree);
        Ok(Self { source: source.into(), tree, depth })
    }
}

impl Check {
    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        std::iter::once(&self.current).chain(&self.failed)
    }

    fn evaluate(&self, object: &Value) -> Result<Health, String> {
        let deadline = Deadline::after(LONGEST);
        let mut context = Context::with_env(ENVIRONMENT.clone());
        context.set_interrupt(&deadline);
        for (name, value) in object.as_object().into_iter().flatten() {
            if self.expressions().any(|expression| expression.source.contains(name)) {
                context.add_variable_from_value(name.as_str(), to_cel(value));
            }
        }
        budget::within_budget(|| self.judge(&context)).unwrap_or_else(|| {
            let message =
                format!("its check in spec.healthChecks builds values of more than {} MiB; simplify it", budget::MIB);
            Ok(Health::Failed(message.into()))
        })
    }

    fn judge(&self, context: &Context) -> Result<Health, String> {
        // A status that lacks the fields of `failed` has not failed.
        if self.failed.as_ref().is_some_and(|failed| context.resolve(&failed.tree) == Ok(cel::Value::Bool(true))) {
            return Ok(Health::Failed("its health check says that it failed".into()));
        }
        // Other errors are not shown, since they quote the object's values.
        match context.resolve(&self.current.tree) {
            Ok(cel::Value::Bool(true)) => Ok(Health::Current),
            Ok(cel::Value::Bool(false)) => Ok(Health::waiting("its health check is not true yet")),
            Ok(_) => Err("`current` does not give true or false".into()),
            Err(ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name))
                if self.current.source.contains(name.as_str()) =>
            {
                Err(format!("there is no field {name}"))
            }
            Err(ExecutionError::Interrupted) => Err(format!("`current` takes more than {} s", LONGEST.as_secs())),
            Err(_) => Err(format!("`current` mixes types, looks up a missing key, or takes more than {STEPS} steps")),
        }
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

/// Turns a panic in the CEL crate into an error on this one check.
fn without_panic<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(UNSUPPORTED.into()))
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(LARGE_STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(|error| error.to_string())?.join().unwrap_or_else(|_| Err(UNSUPPORTED.into()))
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
    fn every_way_of_doubling_fails_the_check_and_ordinary_lists_do_not() {
        let doublings = [
            ("'x'", "a+a"),
            ("b'x'", "a+a"),
            ("[1]", "a+a"),
            ("1", "[a,a]"),
            ("1", "{1:a,2:a}"),
            ("1", "[1,2].map(b,a)"),
            ("1", "optional.of([a,a])"),
        ];
        for (seed, step) in doublings {
            let current = format!("[{seed}]{}.size() > 0 || true", format!(".map(a,{step})").repeat(26));
            let health = evaluate(&current, &json!({})).unwrap();
            assert!(matches!(&health, Health::Failed(why) if why.contains("4 MiB")), "{step}: {health:?}");
        }
        let widget = json!({"spec": {"items": vec![json!({"name": "one"}); 2000]}});
        let current = "spec.items.filter(i, i.name != '').map(i, i.name + '!').size() == 1999 + 1 && null in [null]";
        assert_eq!(evaluate(current, &widget), Ok(Health::Current));
    }

    #[test]
    fn a_usual_check_is_shallow_and_a_shallow_one_needs_half_a_threads_stack_at_most() {
        let usual =
            "has(status.conditions) && status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')";
        assert!(Expression::compile(usual).unwrap().depth <= SHALLOW);
        for (before, after) in [("spec.all(a,", ")"), ("dyn(", ")"), ("!(", "== false)")] {
            let nested = |count| format!("{}true{}", before.repeat(count), after.repeat(count));
            let depth = |source: &String| on_large_stack(|| Expression::compile(source)).unwrap().depth;
            let deepest = (1..).map(nested).take_while(|source| depth(source) <= SHALLOW).last().unwrap();
            let thread = std::thread::Builder::new().stack_size(1 << 20);
            let health = thread.spawn(move || evaluate(&deepest, &json!({"spec": [1]}))).unwrap().join().unwrap();
            assert_eq!(health, Ok(Health::Current));
        }
    }

    #[test]
    fn bad_syntax_names_the_field_and_deep_nesting_does_not_crash() {
        assert!(evaluate("status.(", &json!({})).unwrap_err().contains("spec.healthChecks[0].current"));
        let nested = format!("{}false{}", "(".repeat(500), ")".repeat(500));
        assert_ne!(evaluate(&nested, &json!({})), Ok(Health::Current));
    }
}
