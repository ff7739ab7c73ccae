//! Reading and rewriting YAML. A byte order mark makes `parse_first` leave its quick way for libyaml.

use yaml::{parse, parse_first};

use crate::generate;

const SLIPS: [&str; 22] = [
    " ",
    "  ",
    "\n",
    "\n\n",
    "\n  ",
    "\n      ",
    "\n- ",
    "- ",
    ":",
    ": ",
    " #",
    "#",
    "'",
    "\"",
    "\\",
    "|\n",
    "|-\n      ",
    "[",
    "}",
    " &a ",
    "? ",
    "é",
];

#[test]
fn both_readers_give_the_same_tree_or_both_refuse() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut read = 0;
    for (_, text) in (0..60).flat_map(generate::case).filter(|(name, _)| name.ends_with(".yaml")) {
        let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with("---")).collect();
        for _ in 0..if lines.is_empty() { 0 } else { 40 } {
            let mut text = lines[rng.usize(..lines.len())..]
                .iter()
                .take(rng.usize(1..12))
                .map(|line| format!("{line}\n"))
                .collect::<String>();
            for _ in 0..rng.usize(..3) {
                text.insert_str(text.floor_char_boundary(rng.usize(..=text.len())), SLIPS[rng.usize(..SLIPS.len())]);
            }
            let [quick, slow] = ["", "\u{feff}"].map(|mark| parse_first(format!("{mark}{text}").as_bytes(), 1));
            assert_eq!(format!("{quick:?}"), format!("{slow:?}"), "{text}");
            read += usize::from(quick.is_ok());
        }
    }
    assert!(read > 1000, "only {read} texts were valid");
}

#[test]
fn source_text_reads_back_to_the_same_values() {
    for (_, text) in (0..60).flat_map(generate::case).filter(|(name, _)| name.ends_with(".yaml")) {
        for document in parse(text.as_bytes()).unwrap().into_iter().filter(|document| !document.is_null()) {
            let again = parse(document.to_source().as_bytes()).unwrap().pop();
            let values = |node: &yaml::Node| node.to_json().ok();
            assert_eq!(again.as_ref().map(values), Some(values(&document)), "{}", document.to_source());
        }
    }
}
