//! `values.schema.json`.

use std::collections::BTreeMap;

use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value as Json;
use template::{Map, Value};

use super::Instance;
use super::schema_cost::{Links, MAX_DEPTH, MAX_STEPS};
use crate::{Error, Host, Result};

/// Where Helm takes a chart's schema to be.
const LOCATION: &str = "file:///values.schema.json";
const MAX_REMOTE_DOCUMENTS: usize = 100;
const MAX_FAULTS_SHOWN: usize = 20;

pub struct Validator<'a> {
    host: &'a dyn Host,
    /// The remote documents, by URL.
    pub fetched: BTreeMap<String, Json>,
    /// By their text, which aliases share.
    compiled: BTreeMap<&'a [u8], Compiled>,
    faults: Vec<String>,
}

struct Compiled {
    document: Json,
    schemas: Schemas,
    root: SchemaIndex,
}

impl<'a> Validator<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, fetched: BTreeMap::new(), compiled: BTreeMap::new(), faults: Vec::new() }
    }

    /// Holds the values against the schemas of the chart and its subcharts.
    pub fn validate(&mut self, chart: &Instance<'a>, values: &Map) -> Result<()> {
        self.visit(chart, values, "")?;
        if self.faults.is_empty() {
            return Ok(());
        }
        self.faults.sort();
        self.faults.dedup();
        let mut message = format!("the values do not fit the schema of the chart {}:", chart.name);
        message.extend(self.faults.iter().take(MAX_FAULTS_SHOWN).flat_map(|fault| ["\n  ", fault]));
        if self.faults.len() > MAX_FAULTS_SHOWN {
            message += &format!("\n  and {} more", self.faults.len() - MAX_FAULTS_SHOWN);
        }
        Err(Error::Values(message))
    }

    fn visit(&mut self, chart: &Instance<'a>, values: &Map, path: &str) -> Result<()> {
        if let Some(file) = &chart.chart.schema {
            let about = |error: Error| error.about(format_args!("{}/{}", chart.name, file.name));
            self.check(&file.data, &to_json(&values.clone().into()), path).map_err(about)?;
        }
        for subchart in &chart.subcharts {
            if let Some(Value::Map(own)) = values.get(&subchart.name) {
                self.visit(subchart, &own, &format!("{path}.{}", subchart.name))?;
            }
        }
        Ok(())
    }

    fn check(&mut self, text: &'a [u8], values: &Json, path: &str) -> Result<()> {
        if !self.compiled.contains_key(text) {
            let compiled = self.compile(text)?;
            self.compiled.insert(text, compiled);
        }
        let Compiled { document, schemas, root } = &self.compiled[text];
        let mut links = Links::default();
        links.add(LOCATION, document);
        self.fetched.iter().for_each(|(url, document)| links.add(url, document));
        if !links.is_affordable(document, values) {
            let limits = format!("more than {MAX_STEPS} steps, or references more than {MAX_DEPTH} deep");
            return Err(Error::Chart(format!("checking the values would take {limits}")));
        }
        if let Err(error) = schemas.validate(values, *root) {
            describe(&error, path, &mut self.faults);
        }
        Ok(())
    }

    fn compile(&mut self, text: &[u8]) -> Result<Compiled> {
        let invalid = |error: CompileError| Error::Chart(format!("{error:#}").replace(LOCATION, ""));
        let mut compiler = Compiler::new();
        // Without schemes, it reads no file and tells us of each document that it lacks.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let document = parse(text)?;
        compiler.add_resource(LOCATION, document.clone()).map_err(invalid)?;
        let mut schemas = Schemas::new();
        for _ in 0..=MAX_REMOTE_DOCUMENTS {
            match compiler.compile(LOCATION, &mut schemas) {
                Ok(root) => return Ok(Compiled { document, schemas, root }),
                Err(CompileError::LoadUrlError { url, .. }) => {
                    compiler.add_resource(&url, self.fetch(&url)?).map_err(invalid)?;
                }
                Err(error) => return Err(invalid(error)),
            }
        }
        Err(Error::Chart(format!("it refers to more than {MAX_REMOTE_DOCUMENTS} other documents")))
    }

    fn fetch(&mut self, url: &str) -> Result<Json> {
        match url.split_once(':') {
            // Helm lets anything pass for a URN.
            Some(("urn", _)) => return Ok(true.into()),
            Some(("http" | "https", _)) => {}
            _ => return Err(Error::Chart(format!("it refers to {url}, but only http:// and https:// can be read"))),
        }
        if !self.fetched.contains_key(url) {
            let failed = |cause| Error::Host { doing: format!("cannot fetch {url}"), cause };
            let document = parse(&self.host.schema(url).map_err(failed)?).map_err(|error| error.about(url))?;
            self.fetched.insert(url.into(), document);
        }
        Ok(self.fetched[url].clone())
    }
}

fn parse(text: &[u8]) -> Result<Json> {
    // The compiled form takes about as much as three copies.
    memory::reserve(4 * memory::json_weight(text))?;
    serde_json::from_slice(text).map_err(|error| Error::Chart(format!("invalid JSON: {error}")))
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Int64(number) => (*number).into(),
        Value::Float(number) if (*number as i64) as f64 == *number => (*number as i64).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.to_text().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.borrow().iter().map(|(key, value)| (key.to_text(), to_json(value))).collect(),
        _ => Json::Null,
    }
}

/// Says what is wanted and never what is there, which may be a secret.
fn describe(error: &ValidationError, prefix: &str, faults: &mut Vec<String>) {
    if !error.causes.is_empty() {
        return error.causes.iter().for_each(|cause| describe(cause, prefix, faults));
    }
    let fault = match &error.kind {
        ErrorKind::Pattern { want, .. } => format!("must match {want}"),
        ErrorKind::Format { want, .. } => format!("must have the format {want}"),
        ErrorKind::Minimum { want, .. } => format!("must be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be more than {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be less than {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        other => other.to_string(),
    };
    faults.push(format!(".Values{prefix}{}: {fault}", error.instance_location.to_string().replace('/', ".")));
}
