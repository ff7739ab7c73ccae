//! What the comparison with Helm cannot show: errors, limits and the host's part.

use std::cell::RefCell;

use jiff::Timestamp;

use crate::value::memory;
use crate::*;

const FUNCTIONS: &[Signature] = &[
    Signature { name: "include", params: &[Param::String, Param::Any], rest: None },
    Signature { name: "tpl", params: &[Param::String, Param::Any], rest: None },
];

/// Keeps what it makes up as JSON, and answers from `remembered` while that lasts.
#[derive(Default)]
struct Recorder {
    made: RefCell<Vec<(String, String)>>,
    remembered: Vec<(String, String)>,
}

impl Host for Recorder {
    fn call(&self, run: &mut Run, function: &'static str, args: &[Value]) -> Result<Value> {
        let text = args[0].as_string().unwrap();
        if function == "include" { run.include(text, &args[1]) } else { run.evaluate(text, &args[1]) }.map(Value::from)
    }

    fn make_up(&self, request: &Request) -> Result<Made> {
        let turn = self.made.borrow().len();
        let made = match self.remembered.get(turn) {
            Some((_, json)) => serde_json::from_str(json).unwrap(),
            None => request.generate([turn as u8; 32], Timestamp::constant(1_700_000_000, 0))?,
        };
        self.made.borrow_mut().push((request.function.to_owned(), serde_json::to_string(&made).unwrap()));
        Ok(made)
    }
}

fn data() -> Value {
    convert::from_yaml(b"Values: {password: hunter2, port: 80, map: {a: 1}}").unwrap()
}

fn run(text: &str, data: &Value, host: &Recorder, missing: MissingKey) -> Result<String> {
    let mut templates = Templates::new(FUNCTIONS);
    templates.parse("t.yaml", text.as_bytes())?;
    let limits = Limits { steps: 300_000, output: 1 << 20, memory: 8 << 20, ..Limits::default() };
    Run::new(&templates, host, limits, missing).render("t.yaml", data).map(|out| String::from_utf8(out).unwrap())
}

fn render(text: &str) -> Result<String> {
    run(text, &data(), &Recorder::default(), MissingKey::Zero)
}

#[test]
fn an_error_names_the_file_the_line_and_the_value() {
    for (text, expected) in [
        (
            "a\n{{ .Values.image.tag }}",
            "t.yaml:2:4: at <.Values.image.tag>: .Values.image is not set, so it has no field tag",
        ),
        ("{{ upper .Values.port }}", ".Values.port is a float64, but must be a string; quote the value"),
        ("{{ eq .Values.port 80 }}", "convert it with `int`"),
        ("\n{{ if 1 }}\n", "t.yaml:2:4: this block has no `end`"),
        ("{{ env \"HOME\" }}", "t.yaml:1:4: function \"env\" is not defined"),
        (
            "{{ define \"d\" }}{{ fail \"no\" }}{{ end }}\n{{ include \"d\" . }}",
            "t.yaml:1:20: no\n  called from t.yaml:2:4 include",
        ),
    ] {
        let message = render(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn no_function_quotes_data_in_its_error() {
    for function in function_signatures().filter(|function| function.name != "fail") {
        let args = " .Values.password".repeat(function.params.len());
        if let Err(error) = render(&format!("{{{{ {}{args} }}}}", function.name)) {
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn a_missing_key_can_be_an_error() {
    let error = run("{{ .Values.prot }}", &data(), &Recorder::default(), MissingKey::Error).unwrap_err();
    assert_eq!(error.message(), ".Values has no key \"prot\"");
    assert_eq!(render("{{ .Values.prot }}").unwrap(), "<no value>");
}

#[test]
fn runaway_templates_are_refused_and_leave_no_memory_behind() {
    let grow = |start: &str, step: &str, end: &str| {
        format!("{{{{$x := {start}}}}}{{{{range 60}}}}{{{{$x = {step}}}}}{{{{end}}}}{{{{{end}}}}}")
    };
    let mut cases = Vec::from(
        [
            "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}",
            "{{ define \"a\" }}{{ template \"a\" }}{{ end }}{{ template \"a\" }}",
            "{{ $t := \"{{ tpl . . }}\" }}{{ tpl $t $t }}",
            "{{ range 1000000000000 }}{{ end }}",
            "{{ range 100000 }}0123456789012345678901234567890123456789{{ end }}",
            "{{ until 1000000000 }}",
            "{{ seq 1000000000 }}",
            "{{ repeat 1000000000000 \"ab\" }}",
            "{{ indent 1000000000 \"a\" }}",
            "{{ randAlpha 1000000000 }}",
            "{{ printf (repeat 1000 \"%1000000[1]d\") 1 }}",
            "{{ $s := repeat 100000 \"a\" }}{{ replace \"a\" $s $s }}",
            "{{ $s := repeat 100000 \"a\" }}{{ regexReplaceAll \"a\" $s $s }}",
            "{{ fromJson (repeat 100000 \"[\") }}",
            "{{ $x := list }}{{ range 1000000 }}{{ $x = list $x }}{{ end }}",
        ]
        .map(str::to_owned),
    );
    cases.extend([grow("\"a\"", "print $x $x", "1"), grow("list 1", "concat $x $x", "1")]);
    cases.extend(["(".repeat(100_000), "if 1}}{{".repeat(100_000)].map(|nested| format!("{{{{{nested}")));
    for walk in ["print", "toYaml", "toYamlPretty", "toJson", "toToml", "deepCopy", "merge $x"] {
        cases.push(format!("{{{{ $x := dict }}}}{{{{ $_ := set $x \"x\" $x }}}}{{{{ {walk} $x }}}}"));
        cases.push(grow("dict", "dict \"a\" $x \"b\" $x", &format!("{walk} $x")));
    }
    let held = memory::held();
    for case in cases {
        let shown = &case[..case.len().min(100)];
        assert_eq!(render(&case).map(drop).map_err(|error| error.kind()), Err(ErrorKind::Limit), "{shown}");
        assert_eq!(memory::held(), held, "{shown}");
    }
}

#[test]
fn changes_to_maps_last_as_long_as_the_run() {
    let data = data();
    let text = "{{ $_ := set .Values.map \"b\" 2 }}{{ $_ := unset .Values.map \"a\" }}{{ .Values.map }}";
    assert_eq!(run(text, &data, &Recorder::default(), MissingKey::Zero).unwrap(), "map[b:2]");
    assert_eq!(convert::to_json(&data).unwrap(), convert::to_json(&self::data()).unwrap());
}

#[test]
fn all_that_is_made_up_goes_through_the_host_and_can_be_remembered() {
    let text = "{{ randAlphaNum 9 }} {{ randInt 0 99999 }} {{ uuidv4 }} {{ shuffle \"abcdefgh\" }} {{ encryptAES \"k\" \"t\" }} \
                {{ date \"2006\" nil }} {{ genCAWithKey \"ca\" 1 (genPrivateKey \"ed25519\") }}";
    let host = Recorder::default();
    let first = run(text, &data(), &host, MissingKey::Zero).unwrap();
    assert_eq!(render(text).unwrap(), first, "the seeds and the clock decide everything");
    let mut remembered = host.made.take();
    let functions: Vec<&str> = remembered.iter().map(|(function, _)| function.as_str()).collect();
    assert_eq!(functions.join(" "), "randAlphaNum randInt uuidv4 shuffle encryptAES now genPrivateKey genCAWithKey");
    remembered[0].1 = r#"{"text":"as before"}"#.to_owned();
    let second = run(text, &data(), &Recorder { remembered, ..host }, MissingKey::Zero).unwrap();
    assert_eq!(second, format!("as before{}", &first[9..]));
}
