//! Truth, defaults, types and printing.

use super::{Body, Function, function, ok, pure};
use crate::Param::{Any, Bool, String};
use crate::{Error, ErrorKind, Value, convert, format};

pub const TABLE: &[Function] = &[
    function("and", &[Any], Body::StopAt(false)).rest(Any),
    function("or", &[Any], Body::StopAt(true)).rest(Any),
    pure("not", &[Any], |a| ok(!a[0].is_true())).also(&["empty"]),
    pure("default", &[Any], |a| ok(a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]).clone())).rest(Any),
    pure("coalesce", &[], |a| ok(a.iter().find(|value| value.is_true()).cloned().unwrap_or_default())).rest(Any),
    pure("all", &[], |a| ok(a.iter().all(Value::is_true))).rest(Any),
    pure("any", &[], |a| ok(a.iter().any(Value::is_true))).rest(Any),
    pure("ternary", &[Any, Any, Bool], |a| ok(a[usize::from(!a[2].is_true())].clone())),
    pure("fail", &[String], |a| Err(Error::of(ErrorKind::Raised, a.utf8(0)))),
    // No value is ever a function.
    pure("call", &[Any], |a| Err(a.expected("a function", &a[0]))).rest(Any),
    pure("print", &[], |a| ok(format::print(&a)?)).rest(Any),
    pure("println", &[], |a| ok([&format::join(&a, |_| true)?[..], b"\n"].concat())).rest(Any),
    pure("printf", &[String], |a| ok(format::printf(a.text(0), &a[1..])?)).rest(Any),
    pure("typeOf", &[Any], |a| ok(a[0].type_name())),
    pure("typeIs", &[String, Any], |a| ok(a.text(0) == a[1].type_name().as_bytes())),
    pure("typeIsLike", &[String, Any], |a| {
        let name = a[1].type_name();
        ok(a.text(0) == name.as_bytes() || a.text(0) == name.trim_start_matches('*').as_bytes())
    }),
    pure("kindOf", &[Any], |a| ok(a[0].kind())),
    pure("kindIs", &[String, Any], |a| ok(a.text(0) == a[1].kind().as_bytes())),
    pure("deepEqual", &[Any, Any], |a| ok(a[0].deep_equal(&a[1])?)),
    pure("deepCopy", &[Any], |a| match &a[0] {
        Value::Nil => Err(a.expected("something to copy", &a[0])),
        value => convert::deep_copy(value),
    })
    .also(&["mustDeepCopy"]),
    pure("hello", &[], |_| ok("Hello!")),
    // As in Helm, where DNS is off.
    pure("getHostByName", &[String], |_| ok("")),
];
