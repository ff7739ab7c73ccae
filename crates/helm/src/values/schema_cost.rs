//! Bounds the work of a validation before it starts, because the validator cannot be stopped.
//!
//! With references, a small schema can take exponential time, or more stack than a thread has. This walk applies every
//! subschema that could apply, and checks nothing.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use url::Url;

pub const MAX_STEPS: usize = 1_000_000;
pub const MAX_DEPTH: usize = 200;

/// Where the references of a set of schema documents can lead.
#[derive(Default)]
pub struct Links<'a> {
    /// By a document's URL, an `$id` or an anchor.
    named: HashMap<String, &'a Json>,
    /// Those that a `$dynamicRef` or `$recursiveRef` may choose from, by their anchor.
    dynamic: HashMap<&'a str, Vec<&'a Json>>,
    /// The full URL for each reference's text.
    references: HashMap<*const Json, Url>,
}

impl<'a> Links<'a> {
    pub fn add(&mut self, url: &str, document: &'a Json) {
        self.named.insert(url.into(), document);
        if let Ok(base) = Url::parse(url) {
            self.scan(document, &base);
        }
    }

    fn scan(&mut self, node: &'a Json, base: &Url) {
        let Json::Object(fields) = node else {
            return node.as_array().into_iter().flatten().for_each(|item| self.scan(item, base));
        };
        let id = fields.get("$id").or(fields.get("id")).and_then(|id| base.join(id.as_str()?).ok());
        let base = id.as_ref().unwrap_or(base);
        if id.is_some() {
            self.named.entry(base.as_str().trim_end_matches('#').into()).or_insert(node);
        }
        for (keyword, value) in fields {
            match (keyword.as_str(), value) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Json::String(text)) => {
                    self.references.extend(base.join(text).map(|url| (value as *const _, url)));
                }
                ("$anchor" | "$dynamicAnchor", Json::String(name)) => {
                    self.named.extend(base.join(&format!("#{name}")).map(|url| (url.into(), node)));
                    self.dynamic.entry(name).or_default().push(node);
                }
                ("$recursiveAnchor", Json::Bool(true)) => self.dynamic.entry("").or_default().push(node),
                _ => self.scan(value, base),
            }
        }
    }

    fn targets(&self, keyword: &str, reference: &Json) -> Vec<&'a Json> {
        let Some(url) = self.references.get(&(reference as *const _)) else { return Vec::new() };
        let (document, fragment) = url.as_str().split_once('#').unwrap_or((url.as_str(), ""));
        if let Some(choices) = self.dynamic.get(fragment).filter(|_| keyword != "$ref") {
            return choices.clone();
        }
        let pointed = || self.named.get(document)?.pointer(&percent_decode_str(fragment).decode_utf8_lossy());
        self.named.get(url.as_str()).copied().or_else(pointed).into_iter().collect()
    }

    /// Whether holding `value` against `schema` stays within the limits.
    pub fn is_affordable(&self, schema: &Json, value: &Json) -> bool {
        self.walk(schema, value, 0, &mut 0)
    }

    fn walk(&self, schema: &Json, value: &Json, depth: usize, steps: &mut usize) -> bool {
        *steps += 1;
        if *steps > MAX_STEPS || depth > MAX_DEPTH {
            return false;
        }
        let mut apply = |schema: &Json, value: &Json| self.walk(schema, value, depth + 1, steps);
        let items = || value.as_array().into_iter().flatten();
        members(schema).all(|(keyword, inner)| match (keyword.as_str(), inner) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", _) => {
                self.targets(keyword, inner).into_iter().all(|target| apply(target, value))
            }
            ("not" | "if" | "then" | "else", _) => apply(inner, value),
            ("allOf" | "anyOf" | "oneOf", Json::Array(all)) => all.iter().all(|each| apply(each, value)),
            ("dependencies" | "dependentSchemas", _) => members(inner).all(|(_, each)| apply(each, value)),
            ("properties", _) => members(value).all(|(name, own)| inner.get(name).is_none_or(|each| apply(each, own))),
            ("patternProperties", _) => members(inner).all(|(_, each)| members(value).all(|(_, own)| apply(each, own))),
            ("additionalProperties" | "unevaluatedProperties", _) => {
                members(value).all(|(name, own)| schema["properties"].get(name).is_some() || apply(inner, own))
            }
            ("propertyNames", _) => members(value).all(|_| apply(inner, &Json::Null)),
            ("items" | "prefixItems", Json::Array(all)) => all.iter().zip(items()).all(|(each, own)| apply(each, own)),
            ("items" | "additionalItems" | "unevaluatedItems" | "contains", _) => items().all(|own| apply(inner, own)),
            _ => true,
        })
    }
}

fn members(node: &Json) -> impl Iterator<Item = (&String, &Json)> {
    node.as_object().into_iter().flatten()
}
