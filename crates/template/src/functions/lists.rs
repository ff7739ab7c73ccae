//! Lists. Most functions take a slice of any type, and give a `[]interface{}`.

use super::numbers::to_int;
use super::{Args, Function, ok, pure, strings};
use crate::Param::{Any, Int};
use crate::{Element, Error, List, Result, Type, Value, limits};

pub const TABLE: &[Function] = &[
    pure("list", &[], |a| collect(a.iter())).rest(Any).also(&["tuple"]),
    pure("len", &[Any], length),
    pure("index", &[Any], index).rest(Any),
    pure("append", &[Any, Any], |a| collect(list(a, 0)?.iter().chain([&a[1]]))).also(&[
        "mustAppend",
        "push",
        "mustPush",
    ]),
    pure("prepend", &[Any, Any], |a| collect([&a[1]].into_iter().chain(&*list(a, 0)?))).also(&["mustPrepend"]),
    pure("first", &[Any], |a| ok(list(a, 0)?.first().cloned().unwrap_or_default())).also(&["mustFirst"]),
    pure("last", &[Any], |a| ok(list(a, 0)?.last().cloned().unwrap_or_default())).also(&["mustLast"]),
    pure("rest", &[Any], |a| all_but(list(a, 0)?.split_first())).also(&["mustRest"]),
    pure("initial", &[Any], |a| all_but(list(a, 0)?.split_last())).also(&["mustInitial"]),
    pure("reverse", &[Any], |a| collect(list(a, 0)?.iter().rev())).also(&["mustReverse"]),
    pure("compact", &[Any], |a| keep(a, |_, item| Ok(item.is_true()))).also(&["mustCompact"]),
    pure("without", &[Any], |a| keep(a, |_, item| Ok(!has(&a[1..], item)?))).rest(Any).also(&["mustWithout"]),
    pure("uniq", &[Any], unique).also(&["mustUniq"]),
    pure("has", &[Any, Any], |a| ok(!a[1].is_nil() && has(&list(a, 1)?, &a[0])?)).also(&["mustHas"]),
    pure("slice", &[Any], slice).rest(Any).also(&["mustSlice"]),
    pure("concat", &[], concat).rest(Any),
    pure("chunk", &[Int, Any], chunk).also(&["mustChunk"]),
    pure("sortAlpha", &[Any], |a| {
        let mut sorted = if a[0].is_nil() { vec!["<nil>".into()] } else { strings::to_strings(&a[0])? };
        let passes = sorted.len().checked_ilog2().unwrap_or(0) as usize;
        limits::spend_on_bytes(passes * sorted.iter().map(|text| 32 + text.len()).sum::<usize>())?;
        sorted.sort_unstable();
        ok(List::strings(sorted))
    }),
];

pub fn as_list(value: &Value) -> Result<Option<List>> {
    Ok(match value {
        Value::List(list) => Some(list.clone()),
        Value::Bytes(bytes) => {
            limits::reserve_items(bytes.len())?;
            Some(bytes.iter().copied().map(Value::Byte).collect())
        }
        _ => None,
    })
}

fn list(args: Args, position: usize) -> Result<List> {
    as_list(&args[position])?.ok_or_else(|| args.expected("a list", &args[position]))
}

fn collect<'a>(items: impl Iterator<Item = &'a Value>) -> Result<Value> {
    limits::reserve_items(items.size_hint().0)?;
    ok(items.cloned().collect::<List>())
}

fn all_but(split: Option<(&Value, &[Value])>) -> Result<Value> {
    split.map_or(ok(List::nil(Type::LIST)), |(_, others)| collect(others.iter()))
}

fn length(args: Args) -> Result<Value> {
    Ok(Value::Int(match &args[0] {
        Value::String(text) | Value::Number(text) | Value::Bytes(text) => text.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        other => return Err(args.expected("a list, a map or a string", other)),
    } as i64))
}

fn index(args: Args) -> Result<Value> {
    let not_indexable = |value: &Value| args.expected("a map, a list or a string", value);
    if args[0].is_nil() {
        return Err(not_indexable(&args[0]));
    }
    args[1..].iter().try_fold(args[0].clone(), |item, key| {
        let position = |length: usize| match key.as_integer() {
            Some(position) if (0..length as i128).contains(&position) => Ok(position as usize),
            Some(_) => Err(Error::new(format!("the index is out of range: the length is {length}"))),
            None => Err(args.expected("an integer as the position", key)),
        };
        match (&item, key) {
            (Value::Map(map), Value::String(key)) => Ok(map.get(key).unwrap_or_else(|| map.go_type().element.zero())),
            (Value::Map(_), _) => Err(args.expected("a string as the key", key)),
            (Value::List(list), _) => Ok(list[position(list.len())?].clone()),
            (Value::String(text) | Value::Number(text) | Value::Bytes(text), _) => {
                Ok(Value::Byte(text[position(text.len())?]))
            }
            _ => Err(not_indexable(&item)),
        }
    })
}

/// The members that `wanted` accepts, given those that it accepted before.
fn keep(args: Args, mut wanted: impl FnMut(&[Value], &Value) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in list(args, 0)?.iter() {
        limits::spend(1)?;
        if wanted(&kept, item)? {
            kept.push(item.clone());
        }
    }
    ok(List::from(kept))
}

fn has(items: &[Value], wanted: &Value) -> Result<bool> {
    for item in items {
        if item.deep_equal(wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unique(args: Args) -> Result<Value> {
    #[derive(PartialEq, Eq, Hash)]
    enum Key {
        Text(Vec<u8>),
        Whole(&'static str, i128),
        Float(u64),
    }
    let mut seen = foldhash::HashSet::default();
    keep(args, |kept, item| match item {
        Value::String(text) => limits::spend_on_bytes(text.len()).map(|()| seen.insert(Key::Text(text.to_vec()))),
        // Adding zero makes -0 the same as 0.
        Value::Float(real) => Ok(real.is_nan() || seen.insert(Key::Float((real + 0.0).to_bits()))),
        _ if let Some(whole) = item.as_integer() => Ok(seen.insert(Key::Whole(item.type_name(), whole))),
        _ => Ok(!has(kept, item)?),
    })
}

fn slice(args: Args) -> Result<Value> {
    let list = list(args, 0)?;
    if list.is_empty() {
        return ok(Value::Nil);
    }
    let bound = |position: usize, default| args.get(position).map_or(default, |bound| to_int(bound) as usize);
    let range = bound(1, 0)..bound(2, list.len());
    let outside = || Error::new(format!("the range is outside the list, whose length is {}", list.len()));
    let part = list.get(range.clone()).ok_or_else(outside)?;
    match &args[0] {
        Value::Bytes(bytes) => ok(Value::Bytes(bytes[range].into())),
        _ => ok(List::typed(list.go_type(), part.to_vec())),
    }
}

fn concat(args: Args) -> Result<Value> {
    let mut items = Vec::new();
    for position in 0..args.len() {
        let list = list(args, position)?;
        limits::reserve_items(items.len() + list.len())?;
        items.extend_from_slice(&list);
    }
    ok(if items.is_empty() { List::nil(Type::LIST) } else { items.into() })
}

fn chunk(args: Args) -> Result<Value> {
    const CHUNKS: &Type = &Type::plain("[][]interface {}", Element::Other);
    let size = args.count(0).ok().filter(|size| *size > 0).ok_or_else(|| Error::new("the size must be at least 1"))?;
    let chunks = list(args, 1)?.chunks(size).map(|chunk| collect(chunk.iter())).collect::<Result<_>>()?;
    ok(List::typed(CHUNKS, chunks))
}
