//! Maps. `set`, `unset` and the merges change the map that they are given.

use super::strings::to_string;
use super::{Args, Function, ok, pure, stateful};
use crate::Param::{self, Any, String};
use crate::limits::{self, Nesting};
use crate::{Element, Error, List, Map, Result, Run, Str, Type, Value};

const MAP: Param = Param::Map;

pub const TABLE: &[Function] = &[
    pure("dict", &[], dict).rest(Any),
    pure("get", &[MAP, String], |a| ok(a.map(0)?.get(a.text(1)).unwrap_or_else(|| "".into()))),
    pure("hasKey", &[MAP, String], |a| ok(a.map(0)?.contains_key(a.text(1)))),
    stateful("set", &[MAP, String, Any], |run, a| {
        run.journal.record(a.map(0)?)?;
        a.map(0)?.insert(to_string(&a[1])?, a[2].clone());
        ok(a[0].clone())
    }),
    stateful("unset", &[MAP, String], |run, a| {
        if a.map(0)?.contains_key(a.text(1)) {
            run.journal.record(a.map(0)?)?;
            a.map(0)?.remove(a.text(1));
        }
        ok(a[0].clone())
    }),
    pure("pluck", &[String], |a| ok(a.maps(1).filter_map(|map| map.get(a.text(0))).collect::<List>())).rest(MAP),
    pure("keys", &[], |a| {
        limits::reserve_items(a.maps(0).map(Map::len).sum())?;
        ok(List::strings(a.maps(0).flat_map(|map| map.borrow().keys().cloned().collect::<Vec<_>>())))
    })
    .rest(MAP),
    pure("values", &[MAP], |a| ok(a.map(0)?.borrow().values().cloned().collect::<List>())),
    pure("pick", &[MAP], |a| {
        let map = a.map(0)?;
        ok(keys(a).filter_map(|key| Some((key.clone(), map.get(key)?))).collect::<Map>())
    })
    .rest(String),
    pure("omit", &[MAP], |a| {
        let copy = a.map(0)?.shallow_copy();
        keys(a).for_each(|key| drop(copy.remove(key)));
        ok(copy)
    })
    .rest(String),
    pure("dig", &[Any, Any, Any], dig).rest(Any),
    stateful("merge", &[MAP], |run, a| merge_all(run, a, false)).rest(MAP).also(&["mustMerge"]),
    stateful("mergeOverwrite", &[MAP], |run, a| merge_all(run, a, true)).rest(MAP).also(&["mustMergeOverwrite"]),
];

fn keys(args: Args<'_>) -> impl Iterator<Item = &Str> {
    args.values[1..].iter().filter_map(Value::as_string)
}

fn dict(args: Args) -> Result<Value> {
    let map = Map::new();
    for pair in args.chunks(2) {
        map.insert(to_string(&pair[0])?, pair.get(1).cloned().unwrap_or_else(|| "".into()));
    }
    ok(map)
}

fn dig(args: Args) -> Result<Value> {
    let (path, ends) = args.split_at(args.len() - 2);
    let path: Vec<&Str> = path
        .iter()
        .map(|key| key.as_string().ok_or_else(|| args.expected("strings as keys", key)))
        .collect::<Result<_>>()?;
    let mut value = ends[1].clone();
    for key in path {
        let Some(map) = value.as_map().filter(|map| map.go_type().name == Type::MAP.name) else {
            return Err(args.expected("a plain map at each step (for .Values, use .Values.AsMap)", &value));
        };
        match map.get(key) {
            Some(member) => value = member,
            None => return ok(ends[0].clone()),
        }
    }
    Ok(value)
}

fn merge_all(run: &mut Run, args: Args, overwrite: bool) -> Result<Value> {
    let mut target = args.map(0)?.clone();
    for source in args.maps(1).filter(|source| !source.is_nil()) {
        if target.is_nil() {
            target = Map::new();
        }
        merge(run, &target, source, overwrite, Nesting::default())?;
    }
    ok(target)
}

/// Maps are merged key by key. Any other value replaces one that is missing or empty, as `false` and `0` are, or with
/// `overwrite` any value. What is taken over is shared with the source, not copied.
fn merge(run: &mut Run, target: &Map, source: &Map, overwrite: bool, nesting: Nesting) -> Result<()> {
    for (key, new) in source.entries() {
        let nesting = nesting.inside()?;
        limits::spend_on_bytes(key.len())?;
        let replaces = match (target.get(&key), &new) {
            (_, Value::Nil) => overwrite,
            (Some(Value::Map(old)), Value::Map(new)) if !old.is_nil() => {
                merge(run, &old, new, overwrite, nesting)?;
                old.is_empty()
            }
            (old, _) => overwrite || !old.is_some_and(|old| old.is_true()),
        };
        if replaces {
            if target.go_type().element != Element::Any && source.go_type().element != target.go_type().element {
                return Err(Error::new(format!("other types cannot be merged into a {}", target.go_type().name)));
            }
            run.journal.record(target)?;
            target.insert(key, new);
        }
    }
    Ok(())
}
