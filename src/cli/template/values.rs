//! The flags that give values.

use std::{fs, io};

use helm::{HostError, SetAs, Values};
use kustomize::Host;

use crate::cli::{Context, Error, Result};
use crate::render::BuildHost;

#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Values")]
#[group(id = "value_flags")]
pub struct Args {
    /// A file or URL with values, or - for standard input; a later one wins
    #[arg(short = 'f', long, value_name = "FILE", value_delimiter = ',')]
    values: Vec<String>,
    /// Values such as a.b=1,c[0]=x,d={y,z}
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Likewise, with every value a string
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// Likewise, with every value read from a file
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Likewise, with every value in JSON; or a whole JSON object
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// One string, in which commas and backslashes mean nothing
    #[arg(long, value_name = "KEY=VALUE")]
    set_literal: Vec<String>,
}

impl Args {
    /// In Helm's order, which goes by the kind of flag and not by its place.
    pub fn gather(&self, host: &BuildHost) -> Result<Values> {
        let mut values = Values::default();
        for file in self.values.iter().filter(|file| !file.is_empty()) {
            values.add_yaml(file, &read(file, host).map_err(Error::new).context(file)?)?;
        }
        let read_text = |file: &str| Ok(String::from_utf8_lossy(&read(file, host)?).into_owned());
        for (flag, arguments, form) in [
            ("--set-json", &self.set_json, SetAs::Json),
            ("--set", &self.set, SetAs::Typed),
            ("--set-string", &self.set_string, SetAs::Text),
            ("--set-file", &self.set_file, SetAs::File(&read_text)),
            ("--set-literal", &self.set_literal, SetAs::Literal),
        ] {
            arguments.iter().try_for_each(|argument| values.set(argument, form)).context(flag)?;
        }
        Ok(values)
    }
}

fn read(file: &str, host: &BuildHost) -> Result<Vec<u8>, HostError> {
    match file.split_once("://") {
        Some(("http" | "https", _)) => host.download(file),
        _ if file.trim() == "-" => Ok(io::read_to_string(io::stdin())?.into_bytes()),
        _ => Ok(fs::read(file)?),
    }
}
