//! The same template must give the same bytes from our engine and from Helm, or be refused by both.

mod certificates;
mod generate;
mod pools;
mod reference;

use template::{Host, Limits, MissingKey, Param, Run, Signature, Templates, Value, convert};

/// How many cases share a run of `helm`.
const BATCH: usize = 500;

const FUNCTIONS: &[Signature] = &[
    Signature { name: "include", params: &[Param::String, Param::Any], rest: None },
    Signature { name: "tpl", params: &[Param::String, Param::Any], rest: None },
];

struct Chart;

impl Host for Chart {
    fn call(&self, run: &mut Run, function: &'static str, args: &[Value]) -> template::Result<Value> {
        let text = args[0].as_string().unwrap();
        match function {
            "include" => run.include(text, &args[1]).map(Value::from),
            _ => Ok(run.evaluate(text, &args[1])?.to_text().replace("<no value>", "").into()),
        }
    }

    fn make_up(&self, request: &template::Request) -> template::Result<template::Made> {
        request.generate(std::array::from_fn(|_| fastrand::u8(..)), jiff::Timestamp::now())
    }
}

fn render(text: &str) -> template::Result<Vec<u8>> {
    let mut templates = Templates::new(FUNCTIONS);
    templates.parse("case", text.as_bytes())?;
    let data = convert::from_yaml(pools::DATA.as_bytes())?;
    Run::new(&templates, &Chart, Limits::default(), MissingKey::Zero).render("case", &data)
}

/// Each case on which the two differ, and how many cases render.
fn compare(cases: &[String]) -> (Vec<String>, usize) {
    let ours: Vec<_> = cases.iter().map(|case| render(case)).collect();
    let expected: Vec<bool> = ours.iter().map(Result::is_ok).collect();
    let show = |bytes: &Vec<u8>| bytes.escape_ascii().to_string();
    let mut differences = Vec::new();
    for ((case, ours), theirs) in cases.iter().zip(&ours).zip(reference::render_all(cases, &expected)) {
        if ours.as_ref().ok() != theirs.as_ref().ok() {
            let ours = ours.as_ref().map_or_else(|error| format!("error: {error}"), show);
            let theirs = theirs.as_ref().map_or_else(|error| format!("error: {error}"), show);
            differences.push(format!("case: {case}\nours: {ours}\nhelm: {theirs}\n"));
        }
    }
    (differences, expected.iter().filter(|rendered| **rendered).count())
}

/// `KUSYNC_SEEDS=1000..21000` runs other seeds, or more.
#[test]
fn generated_templates_render_as_in_helm() {
    let cases: Vec<String> = crate::support::seeds(0..1000).map(generate::case).collect();
    let (differences, rendered): (Vec<_>, Vec<_>) = cases.chunks(BATCH).map(compare).unzip();
    let (differences, rendered) = (differences.concat(), rendered.into_iter().sum::<usize>());
    println!("{rendered} of {} cases render", cases.len());
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!(rendered >= cases.len() / 2, "only {rendered} cases render, so the generator shows little");
}

/// One case on each line of the file, for what the generator seldom or never writes.
#[test]
fn written_templates_render_as_in_helm() {
    let cases: Vec<String> = include_str!("cases.txt").lines().map(str::to_owned).collect();
    let (differences, rendered) = compare(&cases);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(rendered >= cases.len() / 2);
}
