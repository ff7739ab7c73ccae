//! The dotenv format, where `\n` stands for a line break and the metadata's keys start with `sops_`.

use super::Error;
use super::tree::{Item, Tree};

pub fn read(text: &str) -> Result<Vec<Item>, Error> {
    let (mut items, mut metadata) = (Vec::new(), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty()) {
        memory::reserve(0)?;
        if let Some(comment) = line.strip_prefix('#') {
            items.push(Item::comment(comment));
            continue;
        }
        let (key, value) = line.split_once('=').ok_or(Error::Changed)?;
        let value = value.replace("\\n", "\n");
        match key.strip_prefix("sops_") {
            Some(key) => metadata.push(Item::string(key, &value)),
            None => items.push(Item::string(key, &value)),
        }
    }
    items.push(Item::Entry { key: "sops".into(), value: Tree::Map(metadata) });
    Ok(items)
}

/// `None` if a value is a map or a list.
pub fn write(items: &[Item]) -> Option<String> {
    let line = |item: &Item| match item {
        Item::Comment { text, .. } => Some(format!("#{text}\n")),
        Item::Entry { key, value } => Some(format!("{key}={}\n", value.text()?.replace('\n', "\\n"))),
    };
    items.iter().map(line).collect()
}
