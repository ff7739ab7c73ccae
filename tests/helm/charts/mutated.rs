//! Random values, dependencies and `--set` on a tree of charts. `KUSYNC_SEEDS=0..2000` runs other seeds, or more.

use fastrand::Rng;
use serde_json::{Value, json};

use super::Desk;

/// Few, so that they meet.
const KEYS: [&str; 9] = ["a", "b", "n", "a", "b", "global", "enabled", "exports", "tags"];
const SUBCHARTS: [&str; 4] = ["db", "cache", "second", "disk"];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 7 } else { 14 }) {
        0 | 1 => Value::Null,
        2 | 3 => rng.bool().into(),
        4 => [0, 7, 1_000_000, 1_u64 << 60][rng.usize(..4)].into(),
        5 => pick(rng, &["", "text", "true", "1"]).into(),
        6 => json!([{"a": null}, rng.u8(..)]),
        _ => table(rng, depth - 1),
    }
}

fn table(rng: &mut Rng, depth: u32) -> Value {
    (0..rng.u8(..5)).map(|_| (pick(rng, &KEYS), value(rng, depth))).collect()
}

/// The values of a chart, with sections for its subcharts.
fn values(rng: &mut Rng, depth: u32) -> Value {
    let mut values = table(rng, 3);
    if rng.bool() {
        values["global"] = json!({"a": table(rng, 2), "b": value(rng, 2)});
    }
    for name in SUBCHARTS {
        if depth > 0 && rng.bool() {
            values[name] = self::values(rng, depth - 1);
        }
    }
    values
}

fn dependency(rng: &mut Rng, name: &str, alias: Option<&str>) -> Value {
    let local = alias.unwrap_or(name);
    let import = |rng: &mut Rng| match rng.bool() {
        true => json!(pick(rng, &["a", "b"])),
        false => {
            json!({"child": pick(rng, &["a", "b", "a.b", "global"]), "parent": pick(rng, &[".", "a", "n", "x.y"])})
        }
    };
    json!({
        "name": name,
        "alias": alias,
        "version": "1.x",
        "condition": pick(rng, &["", &format!("{local}.enabled"), &format!("a.b,{local}.a,global.b")]),
        "tags": (0..rng.u8(..3)).map(|_| pick(rng, &["a", "b"])).collect::<Vec<_>>(),
        "import-values": (0..rng.u8(..2)).map(|_| import(rng)).collect::<Vec<_>>(),
    })
}

fn set_flag(rng: &mut Rng) -> String {
    let mut key = pick(rng, &["", "", "db.", "second.", "db.disk.", "global.", "tags."]).to_owned() + pick(rng, &KEYS);
    key.extend((0..rng.u8(..3)).map(|_| pick(rng, &["", "", ".a", ".b", ".n", "[0]", "[2]", "\\.c"])));
    let text =
        pick(rng, &["null", "null", "true", "False", "0", "012", "-5", "1e3", "", "{a,1}", "{}", "x\\,y", "1,b=2"]);
    match rng.u8(..7) {
        0 => format!("--set-string={key}={text}"),
        1 => format!("--set-literal={key}={text}"),
        2 => format!("--set-json={key}={}", value(rng, 2)),
        _ => format!("--set={key}={text}"),
    }
}

#[test]
fn mutated_values_and_set_flags_render_as_in_helm() {
    let seeds = crate::support::seeds(0..12);
    let mut rendered = 0;
    for seed in seeds.clone() {
        let (rng, desk) = (&mut Rng::with_seed(seed), Desk::new());
        let top =
            [("db", None), ("db", Some("second")), ("cache", None)].map(|(name, alias)| dependency(rng, name, alias));
        desk.chart("web", json!({"dependencies": top}));
        desk.chart("web/charts/db", json!({"dependencies": [dependency(rng, "disk", None)]}));
        desk.chart("web/charts/cache", json!({})).chart("web/charts/db/charts/disk", json!({}));
        for dir in ["web", "web/charts/db", "web/charts/cache", "web/charts/db/charts/disk"] {
            desk.write(&format!("{dir}/values.yaml"), values(rng, 1));
        }
        desk.write("one.yaml", values(rng, 2)).write("two.yaml", values(rng, 1));
        let flags: Vec<_> = (0..rng.u8(..4)).map(|_| set_flag(rng)).collect();
        let name = format!("seed-{seed}");
        let args: Vec<_> =
            [&name, "web", "-f", "one.yaml,two.yaml"].into_iter().chain(flags.iter().map(String::as_str)).collect();
        rendered += u64::from(desk.compare(&args).is_some());
    }
    assert!(rendered * 2 >= seeds.end - seeds.start, "only {rendered} of the cases {seeds:?} were valid");
}
