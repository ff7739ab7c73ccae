//! Values, with the types that they have in Go.

mod collections;
mod equality;
pub(crate) mod memory;
mod string;

use std::any::Any;
use std::fmt;
use std::rc::Rc;

pub(crate) use collections::Entries;
pub use collections::{Element, List, Map, Type};
pub use string::Str;

use crate::Result;

/// Cloning is cheap, and a cloned map is the same map, as in Go.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    /// `int`, the type of a literal.
    Int(i64),
    /// `int64`, the type of a sum and of a number from `--set`.
    Int64(i64),
    Uint64(u64),
    /// `uint8`
    Byte(u8),
    /// `float64`, the type of every number in YAML or JSON.
    Float(f64),
    /// `json.Number`
    Number(Str),
    String(Str),
    /// `[]byte`
    Bytes(Str),
    List(List),
    Map(Map),
    Object(Rc<dyn Object>),
}

/// A Go struct, or a pointer to one if its type name starts with `*`.
pub trait Object: Any {
    /// As `%T` prints it.
    fn type_name(&self) -> &'static str;

    /// The exported fields, in the order of their declaration.
    fn fields(&self) -> Vec<(&'static str, Value)>;

    fn field(&self, name: &str) -> Option<Value> {
        self.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// Calls a method, if there is one of that name.
    fn call(&self, _method: &str, _args: &[Value]) -> Option<Result<Value>> {
        None
    }

    /// What its `String` method gives, if it has one.
    fn text(&self) -> Option<String> {
        None
    }

    /// Its number, if the type is a named integer such as `time.Duration`.
    fn integer(&self) -> Option<i64> {
        None
    }

    /// The names and values that `toJson` and `toYaml` see, in order.
    fn json_fields(&self) -> Vec<(&'static str, Value)> {
        self.fields()
    }

    /// What `toJson` and `toYaml` see in place of fields, if it has a `MarshalJSON` method.
    fn json_value(&self) -> Option<Value> {
        None
    }
}

impl fmt::Debug for dyn Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.type_name())
    }
}

impl Value {
    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn as_string(&self) -> Option<&Str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// A string that is valid UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(self.as_string()?).ok()
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_object<T: Object>(&self) -> Option<&T> {
        if let Self::Object(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// An integer of any type.
    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Self::Int(whole) | Self::Int64(whole) => Some((*whole).into()),
            Self::Uint64(whole) => Some((*whole).into()),
            Self::Byte(whole) => Some((*whole).into()),
            Self::Object(object) => object.integer().map(i128::from),
            _ => None,
        }
    }

    /// The name of its `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Number(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.type_name() == "time.Duration" => "int64",
            Self::Object(object) if object.integer().is_some() => "int",
            Self::Object(object) if object.type_name().starts_with('*') => "ptr",
            Self::Object(_) => "struct",
            _ => self.type_name(),
        }
    }

    /// What sort of value this is, to follow "is" in a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Nil => "not set".to_owned(),
            Self::List(list) if list.go_type().element == Element::Any => "a list".to_owned(),
            Self::Map(map) if map.go_type().element == Element::Any => "a map".to_owned(),
            Self::Int(_) | Self::Int64(_) => format!("an {}", self.type_name()),
            _ => format!("a {}", self.type_name()),
        }
    }

    /// Whether `if` takes it for true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(value) | Self::Int64(value) => *value != 0,
            Self::Uint64(value) => *value != 0,
            Self::Byte(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::Number(text) | Self::String(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.integer() != Some(0),
        }
    }

    /// As `%T` prints it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint64(_) => "uint64",
            Self::Byte(_) => "uint8",
            Self::Float(_) => "float64",
            Self::Number(_) => "json.Number",
            Self::String(_) => "string",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.go_type().name,
            Self::Map(map) => map.go_type().name,
            Self::Object(object) => object.type_name(),
        }
    }
}

macro_rules! convert_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert_from!(bool => Bool, f64 => Float, List => List, Map => Map);
convert_from!(Str => String, &str => String, String => String, &[u8] => String, Vec<u8> => String);
