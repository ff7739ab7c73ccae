//! Templates from a seed: every function with awkward arguments, inside every kind of action.

use fastrand::Rng;
use template::{Param, Signature};

use super::pools::*;

/// Their result differs from run to run, takes long, or is an error that `helm lint` passes over.
const LEFT_OUT: &[&str] =
    &["rand", "gen", "uuid", "shuffle", "now", "ago", "bcrypt", "htpasswd", "encryptAES", "derive", "fail"];

pub fn case(seed: u64) -> String {
    let all = template::function_signatures();
    let functions: Vec<_> =
        all.filter(|function| !LEFT_OUT.iter().any(|start| function.name.starts_with(start))).collect();
    let mut writer = Writer { random: Rng::with_seed(seed), variables: vec!["$".into()], seed, functions };
    match seed % 8 {
        0 => writer.block(3, false),
        1 if seed % 16 == 1 => format!("{{{{ $x := .map }}}}a {{{{{}}}}} b", writer.pieces(SYNTAX, 5)),
        1 => format!("{{{{ {} }}}}", writer.printf(2)),
        2 => {
            let convert = writer.pick(&["toYaml", "toYaml", "toYamlPretty", "toJson", "toPrettyJson", "toToml"]);
            format!("{{{{ {convert} {} }}}}", writer.document(3))
        }
        _ => {
            // Every function has its turn.
            let function = writer.functions[(seed / 8 * 5 + seed % 8) as usize % writer.functions.len()];
            let call = writer.call(function, 2);
            format!("{{{{ $r := {call} }}}}{{{{ $r }}}} {{{{ typeOf $r }}}} {{{{ toJson $r }}}} {{{{ toJson .map }}}}")
        }
    }
}

struct Writer {
    random: Rng,
    variables: Vec<String>,
    seed: u64,
    functions: Vec<Signature>,
}

fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

impl Writer {
    fn pick(&mut self, pool: &[&str]) -> String {
        pool[self.random.usize(..pool.len())].to_owned()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pieces(&mut self, pool: &[&str], most: usize) -> String {
        (0..self.random.usize(1..=most)).map(|_| self.pick(pool)).collect()
    }

    fn text(&mut self, pool: &[&str], most: usize) -> String {
        quote(&self.pieces(pool, most))
    }

    fn several(&mut self, most: usize, mut one: impl FnMut(&mut Self) -> String) -> String {
        (0..self.random.usize(..=most)).map(|_| format!(" {}", one(self))).collect()
    }

    fn string(&mut self) -> String {
        if self.one_in(5) { self.pick(STRINGS) } else { self.text(TEXT, 6) }
    }

    fn any(&mut self, depth: u32) -> String {
        match self.random.u32(..10) {
            0 | 1 if depth > 0 => {
                let function = self.functions[self.random.usize(..self.functions.len())];
                let call = self.call(function, depth - 1);
                // The fields of a struct are Go's own.
                if function.name == "semver" || function.name.contains("Date") || function.name.contains("odify") {
                    format!("(toString {call})")
                } else {
                    call
                }
            }
            2 => self.variables[self.random.usize(1.min(self.variables.len() - 1)..self.variables.len())].clone(),
            3 => self.pick(INTS),
            4 => self.pick(MAPS),
            5 => self.pick(LISTS),
            6 => self.pick(NUMBERS),
            7 => self.pick(OTHERS),
            _ => self.string(),
        }
    }

    /// Nested lists and maps.
    fn document(&mut self, depth: u32) -> String {
        match self.random.u32(..5) {
            0 | 1 if depth > 0 => {
                let entry = |writer: &mut Self| format!("{} {}", writer.text(TEXT, 2), writer.document(depth - 1));
                format!("(dict{})", self.several(4, entry))
            }
            2 if depth > 0 => format!("(list{})", self.several(3, |writer| writer.document(depth - 1))),
            3 => self.text(TEXT, 12),
            _ => self.any(0),
        }
    }

    fn printf(&mut self, depth: u32) -> String {
        if self.one_in(4) {
            return format!("(printf {}{})", self.text(FORMAT, 6), self.several(3, |writer| writer.any(0)));
        }
        let flags: String = ["+", "-", "#", " ", "0"].into_iter().filter(|_| self.one_in(5)).collect();
        let size = self.pick(&["", "", "", "1", "8", "12", ".0", ".2", "9.3", ".10"]);
        let verb = char::from(self.random.choice(*b"vvvsssdddqqffgexXobcUtTEGz").unwrap());
        let value = if self.one_in(2) { self.pick(NUMBERS) } else { self.any(depth) };
        format!("(printf \"%{flags}{size}{verb}|\" {value})")
    }

    fn range_of_versions(&mut self) -> String {
        let mut range = self.pick(OPERATOR) + &self.pick(VERSION);
        if self.one_in(3) {
            range += &(self.pick(&[" ", ", ", " || "]) + &self.pick(OPERATOR) + &self.pick(VERSION));
        } else if self.one_in(8) {
            range = format!("{} - {}", self.pick(VERSION), self.pick(VERSION));
        }
        quote(&range)
    }

    /// An argument that means something to the function, if it needs such. `name` is in lower case, without `must`.
    fn special(&mut self, name: &str, position: usize) -> Option<String> {
        Some(match (name, position) {
            ("regexreplaceall" | "regexreplaceallliteral", 2) => self.text(REPLACEMENT, 3),
            (_, 0) if name.starts_with("regex") => self.text(PATTERN, 3),
            ("semvercompare", 0) => self.range_of_versions(),
            ("semver" | "semvercompare", _) => self.text(VERSION, 1),
            ("date" | "dateinzone" | "date_in_zone", 0) => self.text(LAYOUT, 6),
            ("dateinzone" | "date_in_zone", 2) | ("htmldateinzone", 1) => self.text(ZONE, 1),
            ("date" | "dateinzone" | "date_in_zone" | "htmldate" | "htmldateinzone", _) if self.one_in(2) => {
                self.pick(TIMES)
            }
            ("date" | "dateinzone" | "date_in_zone" | "htmldate" | "htmldateinzone", _) => {
                self.random.u32(..1 << 31).to_string()
            }
            ("datemodify" | "date_modify" | "_date_modify" | "durationround" | "duration", 0) => self.text(DURATION, 2),
            ("urlparse", _) => self.text(URL, 4),
            ("urljoin", _) => format!("(urlParse {})", self.text(URL, 4)),
            ("b64dec" | "b32dec", _) => self.text(BASE, 3),
            ("fromjson" | "fromjsonarray", _) if self.one_in(2) => self.text(JSON, 4),
            ("fromjson" | "fromjsonarray", _) => format!("(toJson {})", self.document(2)),
            ("fromyaml" | "fromyamlarray", _) => self.text(YAML, 3),
            ("fromtoml", _) => quote(&TOML.iter().copied().filter(|_| self.one_in(2)).collect::<String>()),
            ("base" | "dir" | "clean" | "ext" | "isabs", _) => self.text(PATH, 5),
            (
                "replace" | "split" | "splitn" | "splitlist" | "contains" | "trimall" | "trimprefix" | "trimsuffix",
                0,
            ) => self.pick(&["\"\"", "\" \"", "\"a\"", "\"\\n\"", "\"é\"", "\"foo\"", "\"-_ \""]),
            // A map that contains itself overflows Helm's stack, and a slice can reach past the end of a list.
            ("set", 2) => self.pick(NUMBERS),
            ("merge" | "mergeoverwrite", _) => format!("(deepCopy {})", self.pick(&MAPS[..6])),
            ("slice", 0) => self.pick(&[".words", ".none", "(until 4)", "(list 1 2 3)", ".text"]),
            ("chunk", 0) => self.pick(&["1", "2", "3", "10"]),
            _ => return None,
        })
    }

    /// An argument of the type that the function is for.
    fn fitting(&mut self, name: &str, position: usize, param: Param, depth: u32) -> String {
        const OF_LISTS: &str =
            "append push prepend first last rest initial reverse compact without uniq sortalpha tostrings";
        const OF_NUMBERS: &str = "add sub mul div mod max min biggest ceil floor round int float todecimal";
        match (param, name, position) {
            (Param::String, "get" | "set" | "unset" | "haskey" | "pick" | "omit" | "pluck", _)
            | (_, "dig" | "index", 1..) => self.pick(&["\"a\"", "\"b\"", "\"c\"", "\"g\"", "\"z\""]),
            (Param::String, "typeis" | "typeislike" | "kindis", _) => {
                self.text(&["string", "int", "int64", "float64", "map", "slice", "invalid", "[]interface {}"], 1)
            }
            (Param::String, ..) => self.string(),
            (Param::Int, ..) | (_, "slice", _) => self.pick(INTS),
            (Param::Bool, ..) => self.pick(&["true", "false", ".yes", ".no"]),
            (Param::Float, ..) => self.pick(&["0.5", "0.1", "1", ".real"]),
            (Param::Map, ..) | (_, "index", _) => self.pick(MAPS),
            (Param::Object(_), ..) => self.pick(TIMES),
            (_, "concat", _) | (_, "has" | "chunk" | "join", 1) => self.pick(LISTS),
            (_, _, 0) if OF_LISTS.split(' ').any(|function| function == name) => self.pick(LISTS),
            _ if OF_NUMBERS.split(' ').any(|start| name.starts_with(start)) => self.pick(NUMBERS),
            (_, "eq" | "ne" | "lt" | "le" | "gt" | "ge", _) if !self.seed.is_multiple_of(3) => {
                self.pick([INTS, STRINGS][self.seed as usize % 2])
            }
            _ => self.any(depth),
        }
    }

    fn call(&mut self, function: Signature, depth: u32) -> String {
        let name = function.name.trim_start_matches("must").trim_start_matches("os").to_lowercase();
        match name.as_str() {
            "printf" => return self.printf(depth),
            "dig" if !self.one_in(4) => {
                return format!(
                    "(dig \"b\"{} 0 {})",
                    self.several(1, |writer| writer.pick(&["\"c\"", "\"z\""])),
                    self.pick(MAPS)
                );
            }
            "todate" => {
                let layout = self.text(LAYOUT, 5);
                return format!("({} {layout} (date {layout} {}))", function.name, self.random.u32(..1 << 31));
            }
            _ => {}
        }
        let rest = std::iter::repeat_n(function.rest, self.random.usize(..4)).flatten();
        let params = function.params.iter().copied().chain(rest).enumerate();
        let mut args: Vec<String> = params
            .map(|(position, param)| match self.special(&name, position) {
                Some(special) => special,
                None if param != Param::Int && self.one_in(12) => self.any(depth),
                None if self.one_in(30) => self.pick(OTHERS),
                None => self.fitting(&name, position, param, depth),
            })
            .collect();
        let piped = args.pop_if(|_| self.one_in(3)).map_or(String::new(), |last| format!("{last} | "));
        // Go's order is random.
        let sorted = if matches!(function.name, "keys" | "values") { " | sortAlpha" } else { "" };
        format!("({piped}{} {}{sorted})", function.name, args.join(" "))
    }

    fn action(&mut self, inside: &str) -> String {
        format!("{}{inside}{}", self.pick(&["{{", "{{ ", "{{- ", "{{-\n"]), self.pick(&["}}", " }}", " -}}", "\n}}"]))
    }

    fn block(&mut self, depth: u32, in_range: bool) -> String {
        let known = self.variables.len();
        let nodes =
            self.several(3, |writer| writer.node(depth, in_range) + &writer.pick(&["", "x", "\n", " \n\ty ", "}}"]));
        self.variables.truncate(known);
        nodes
    }

    fn node(&mut self, depth: u32, in_range: bool) -> String {
        let value = self.any(u32::from(depth > 1));
        let inside = match self.random.u32(..12) {
            0..=3 if depth > 0 => return self.branches(value, depth - 1, in_range),
            4 => {
                self.variables.push(format!("$v{}", self.random.u32(..3)));
                format!("{} := {value}", self.variables.last().unwrap())
            }
            5 => format!("{} = {value}", self.variables[self.random.usize(..self.variables.len())]),
            6 if in_range => self.pick(&["break", "continue"]),
            7 => return self.pick(&["{{/* a }} note */}}", "{{- /* note\n*/ -}}"]),
            8 => {
                let name = format!("\"t{}-{}\"", self.seed, self.random.u32(..));
                return format!(
                    "{{{{ block {name} {value} }}}}<{{{{ . }}}}|{{{{ $ }}}}>{{{{ end }}}}{{{{ include {name} 1 }}}}"
                );
            }
            9 => ".".to_owned(),
            _ => value,
        };
        self.action(&inside)
    }

    fn branches(&mut self, value: String, depth: u32, in_range: bool) -> String {
        let keyword = self.pick(&["if", "with", "range"]);
        let is_range = keyword == "range";
        let value = if is_range { self.pick(&[LISTS, MAPS, OTHERS, &INTS[..4]].concat()) } else { value };
        let declared = self.pick(if is_range { &["", "$e := ", "$k, $e := "] } else { &["", "", "$e := "] });
        let known = self.variables.len();
        self.variables.extend(declared.split([',', ' ']).filter(|word| word.starts_with('$')).map(str::to_owned));
        let mut text = self.action(&format!("{keyword} {declared}{value}")) + &self.block(depth, in_range || is_range);
        if !is_range && self.one_in(3) {
            let other = self.any(0);
            text += &(self.action(&format!("else {keyword} {other}")) + &self.block(depth, in_range));
        }
        if self.one_in(2) {
            text += &(self.action("else") + &self.block(depth, in_range));
        }
        self.variables.truncate(known);
        text + &self.action("end")
    }
}
