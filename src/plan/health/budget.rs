//! Bounds what one evaluation of CEL may copy.
//!
//! The CEL crate counts loop steps but not memory, and a few steps can double a value many times over. So each operand
//! that an expression copies is first passed through a function of ours, which charges its size to a budget.

use std::cell::Cell;

use ::cel::common::ast::{CallExpr, EntryExpr, Expr, operators};
use ::cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use ::cel::common::value::{CowVal, Val};
use ::cel::{ExecutionError, IdedExpr};

pub(super) const MIB: usize = 4;
/// No expression can spell this name.
pub(super) const CHARGE: &str = "@charge";
/// What any value takes apart from its text.
const BYTES_PER_VALUE: usize = 64;

thread_local! {
    /// What the evaluation on this thread has left, or `None` once it has overspent.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// `None` if the evaluation overspent, even if `||` or `&&` went on past that error.
pub(super) fn within_budget<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    LEFT.set(Some(MIB << 20));
    let result = evaluate();
    LEFT.take().map(|_| result)
}

/// Gives back its argument.
pub(super) fn charge<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.pop().filter(|value| spend_on(value.as_ref()));
    value.ok_or_else(|| ExecutionError::function_error(CHARGE, "the budget is spent"))
}

fn spend_on(value: &dyn Val) -> bool {
    let text = value.downcast_ref::<CelString>().map_or(0, |text| text.inner().len());
    let bytes = value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len());
    LEFT.set(LEFT.get().and_then(|left| left.checked_sub(BYTES_PER_VALUE + text + bytes)));
    if LEFT.get().is_none() {
        false
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().all(|item| spend_on(item.as_ref()))
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().all(|(key, item)| spend_on(key.inner()) && spend_on(item.as_ref()))
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).is_none_or(spend_on)
    }
}

/// Charges for the operands of `+` and the items of list and map literals, which is how any value grows. Gives the
/// depth of the expression.
pub(super) fn add_charges(expression: &mut IdedExpr) -> usize {
    let (copies, operands): (bool, Vec<&mut IdedExpr>) = match &mut expression.expr {
        Expr::Call(call) => {
            // The step of `map` and `filter` appends to its result in place, and its items are charged for.
            let appends =
                matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
            let copies = call.func_name == operators::ADD && !appends;
            (copies, call.target.as_deref_mut().into_iter().chain(&mut call.args).collect())
        }
        Expr::List(list) => (true, list.elements.iter_mut().collect()),
        Expr::Map(map) => (true, map.entries.iter_mut().flat_map(|entry| parts(&mut entry.expr)).collect()),
        Expr::Struct(fields) => (true, fields.entries.iter_mut().flat_map(|entry| parts(&mut entry.expr)).collect()),
        Expr::Comprehension(fold) => (
            false,
            vec![&mut fold.iter_range, &mut fold.accu_init, &mut fold.loop_cond, &mut fold.loop_step, &mut fold.result],
        ),
        Expr::Select(select) => (false, vec![&mut select.operand]),
        Expr::Unspecified | Expr::Ident(_) | Expr::Literal(_) => (false, Vec::new()),
    };
    let mut depth = 0;
    for operand in operands {
        depth = depth.max(add_charges(operand) + usize::from(copies));
        if copies {
            let call = CallExpr { func_name: CHARGE.into(), target: None, args: vec![std::mem::take(operand)] };
            operand.expr = Expr::Call(call);
        }
    }
    depth + 1
}

fn parts(entry: &mut EntryExpr) -> Vec<&mut IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
        EntryExpr::StructField(field) => vec![&mut field.value],
    }
}
