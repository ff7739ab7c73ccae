//! Refuses a loop over `genCA` or `bcrypt` before it has made a key.
//!
//! One such call takes a tenth of a second, and a chart may need dozens, so a limit alone would stop a loop only after
//! many seconds. A render that makes something up therefore runs twice: first as a trial with worthless answers, of
//! which the host learns nothing, and then for real.

use std::cell::Cell;

use template::{ErrorKind, Made, Request, Result};

#[derive(Default)]
pub struct Trial(Cell<State>);

#[derive(Clone, Copy, Default)]
enum State {
    /// Every answer is real.
    #[default]
    Off,
    /// The first call that makes something up turns this run into a trial.
    Ready,
    Running {
        calls: u64,
        any_slow: bool,
    },
}

impl Trial {
    /// The real result of `run`, which must start afresh at each call.
    pub fn guard<T>(&self, run: impl Fn() -> Result<T>) -> Result<T> {
        self.0.set(State::Ready);
        let first = run();
        let State::Running { any_slow, .. } = self.0.take() else { return first };
        // Any other failure may come of the worthless answers.
        if any_slow && first.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit) {
            return first;
        }
        drop(first);
        run()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.0.get(), State::Running { .. })
    }

    /// `None` if the host is to answer.
    pub fn answer(&self, request: &Request) -> Option<Result<Made>> {
        if let State::Off = self.0.get() {
            return None;
        }
        let stand_in = request.stand_in();
        let mut seed = [0; 32];
        seed[..8].copy_from_slice(&self.count_call(stand_in.is_some())?.to_le_bytes());
        Some(stand_in.unwrap_or_else(|| request.generate(seed, Default::default())))
    }

    /// The number of this call within the trial, which it may start. `None` if the run is real.
    pub fn count_call(&self, is_slow: bool) -> Option<u64> {
        let (calls, any_slow) = match self.0.get() {
            State::Off => return None,
            State::Ready => (0, false),
            State::Running { calls, any_slow } => (calls, any_slow),
        };
        self.0.set(State::Running { calls: calls + 1, any_slow: any_slow || is_slow });
        Some(calls)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::{Capabilities, Chart, Host, HostError, Job, Lookup, Release, Values};

    /// Notes what it is asked.
    #[derive(Default)]
    struct Witness(RefCell<Vec<String>>);

    impl Host for Witness {
        fn lookup(&self, lookup: &Lookup) -> Result<Option<serde_json::Value>, HostError> {
            self.0.borrow_mut().push(format!("lookup {}", lookup.name));
            Ok(None)
        }

        fn make_up(&self, request: &Request) -> Result<Made, HostError> {
            self.0.borrow_mut().push(request.function.into());
            Ok(Made::Text("real".into()))
        }
    }

    fn render(template: &str) -> (crate::Result<String>, Vec<String>) {
        let files = [("Chart.yaml", "{name: a, version: 1.0.0}"), ("templates/a.yaml", template)];
        let host = Witness::default();
        let job = Job {
            chart: &Chart::of(&files),
            values: &Values::default(),
            release: &Release::new("a", "a"),
            capabilities: &Capabilities::assumed(None, &[]).unwrap(),
            skip_schema_validation: false,
            limits: Default::default(),
        };
        (crate::render(&job, &host).map(|mut rendered| rendered.manifests.remove(0).text), host.0.take())
    }

    #[test]
    fn a_loop_over_a_slow_function_is_refused_before_the_host_is_asked() {
        for call in
            [r#"genCA "a" 1"#, r#"bcrypt "a""#, r#"derivePassword 1 "pin" "a" "b" "c""#, r#"genPrivateKey "rsa""#]
        {
            let (result, asked) = render(&"{{ range until 1000 }}{{ CALL }}{{ end }}".replace("CALL", call));
            assert!(result.unwrap_err().to_string().contains("too many steps"), "{call}");
            assert!(asked.is_empty(), "{call}");
        }
    }

    #[test]
    fn a_trial_leaves_no_trace_and_its_failure_does_not_count() {
        let (result, asked) = render(
            r#"{{ $_ := lookup "v1" "Secret" "a" "first" }}{{ $hash := bcrypt "a" }}
            {{- $_ := set .Values "seen" (print (.Values.seen | default "") $hash) }}
            {{- $_ := lookup "v1" "Secret" "a" $hash }}{{ if ne $hash "real" }}{{ fail "no" }}{{ end -}}
            a: {{ .Values.seen }}"#,
        );
        assert_eq!(result.unwrap(), "a: real");
        assert_eq!(asked, ["lookup first", "bcrypt", "lookup real"]);
    }
}
