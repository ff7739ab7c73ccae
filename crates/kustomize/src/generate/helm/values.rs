//! The first values file that Helm is given: a chart's `valuesFile`, with its `valuesInline` merged in.

use super::{Chart, given};
use crate::decode::{Decode, Decoded, Dialect};
use crate::directory::{Directory, File};
use crate::layer::{Build, Layer};
use crate::merge::Merger;
use crate::{Error, Result};
use yaml::{Embedded, Node, Scalar, Style, Tag};

/// A map with sorted keys, if it has any.
#[derive(Default)]
pub struct InlineValues(Option<Node>);

impl Decode for InlineValues {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        if node.is_empty() {
            return Ok(Self(None));
        }
        if node.as_map().is_none() {
            return Err(yaml::Error::new(node.line(), format!("{name} must be a map")));
        }
        let mut values = node.clone();
        if dialect == Dialect::Plugin { values.reencode_as_patched() } else { values.reencode_as_patch_value() }?;
        Ok(Self(Some(values)))
    }
}

/// How the inline values meet the values file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ValuesMerge {
    /// The inline values win.
    #[default]
    Override,
    /// The file wins.
    Merge,
    /// The file is not used.
    Replace,
}

impl Decode for ValuesMerge {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        match String::decode(node, dialect, name)?.as_str() {
            "" | "override" => Ok(Self::Override),
            "merge" => Ok(Self::Merge),
            "replace" => Ok(Self::Replace),
            _ => Err(yaml::Error::new(node.line(), format!("{name} must be merge, override or replace"))),
        }
    }
}

/// kustomize's merge loses each entry of the file whose value is an alias, and the inline value for it too.
struct Aliases<'a> {
    written: &'a Embedded,
    address: Vec<usize>,
    /// The line of each lost entry, and whether an inline value went with it.
    lost: Vec<(u32, bool)>,
}

impl Aliases<'_> {
    /// `file` is the map `written` with its aliases expanded, so what `<<` brought comes last in it.
    fn drop_from(&mut self, written: &Node, file: &mut Node, mut inline: Option<&mut Node>) {
        let Some(file) = file.as_map_mut() else { return };
        let mut expanded = std::mem::take(&mut file.entries).into_iter();
        let mut inherits = true;
        for (position, (name, value)) in written.entries().iter().enumerate() {
            self.address.push(position);
            let is_alias = self.written.is_alias(&self.address);
            if name.text == "<<" && name.style == Style::Plain {
                inherits = !is_alias;
                self.lost.extend(is_alias.then_some((file.line, false)));
            } else if let Some((key, mut own)) = expanded.next() {
                let given = inline.as_mut().and_then(|inline| {
                    let place = inline.entries().binary_search_by(|(name, _)| name.text.cmp(&key.text)).ok()?;
                    Some(&mut inline.as_map_mut()?.entries[place].1)
                });
                if is_alias {
                    // The merge removes a field without a value, from either side.
                    let given = given.map(|given| std::mem::replace(given, Scalar::new("", Tag::Null).into()));
                    self.lost.push((key.line, given.is_some_and(|given| !given.is_null())));
                } else {
                    self.drop_from(value, &mut own, given);
                    file.entries.push((key, own));
                }
            }
            self.address.pop();
        }
        file.entries.extend(expanded.filter(|_| inherits));
    }
}

impl Build<'_> {
    /// `path` is where kustomize has the chart, which `dir` stands in for if it was pulled.
    pub(super) fn values(&mut self, layer: &Layer, chart: &mut Chart, dir: &Directory, path: &str) -> Result<Vec<u8>> {
        let inline = chart.values_inline.0.take();
        if let Some(inline) = inline.as_ref().filter(|_| chart.values_merge == ValuesMerge::Replace) {
            return Ok(inline.to_yaml().map_err(|error| Error::in_file(&layer.at(0), error))?.into_bytes());
        }
        let name = given(&chart.values_file).unwrap_or_else(|| format!("{path}/values.yaml"));
        let File { bytes, location, .. } = match layer.dir.join(&name).strip_prefix(layer.dir.join(path)) {
            Ok(inside) if !dir.same_tree(&layer.dir) => dir.read(&inside.to_string_lossy())?,
            _ => self.load(layer, &name, None)?,
        };
        let Some(mut inline) = inline else { return Ok(bytes) };
        let in_file = |error| Error::in_file(&location, error);
        let file = yaml::parse_first(&bytes, 1).map_err(in_file)?.filter(|file| !file.is_null());
        let mut file = file.unwrap_or_else(Node::empty_map);
        let overrides = chart.values_merge == ValuesMerge::Override;
        if let Some(written) = &std::str::from_utf8(&bytes).ok().and_then(Embedded::parse) {
            let mut aliases = Aliases { written, address: Vec::new(), lost: Vec::new() };
            aliases.drop_from(&written.root, &mut file, Some(&mut inline));
            if let Some((line, _)) = aliases.lost.iter().find(|(_, inline)| *inline && !overrides) {
                let message = "an alias (`*`) cannot be merged over an inline value; write the value out";
                return Err(Error::new(message).at(location.on_line(*line)));
            }
            // Helm reads the chart's own values again, so the loss of those alone shows nowhere.
            for (line, _) in aliases.lost.into_iter().filter(|(_, inline)| *inline || !chart.values_file.is_empty()) {
                self.warn(location.on_line(line), || {
                    "with `valuesInline`, a value that is an alias (`*`) is lost; use `additionalValuesFiles`".into()
                });
            }
        }
        let (mut values, patch) = if overrides { (file, inline) } else { (inline, file) };
        self.schemas.note_merge();
        Merger::new(&self.schemas, [None, None], &mut self.budget)
            .apply(&mut values, patch)
            .map_err(|error| error.about("valuesInline"))?;
        // The result is decoded by its types, so the quotes that a value took over from the old one mean nothing.
        values.for_each_scalar(&mut |scalar| {
            if scalar.tag != Tag::Str {
                scalar.style = Style::Plain;
            }
        });
        values.reencode_as_list_item().map_err(in_file)?;
        Ok(values.to_yaml().map_err(in_file)?.into_bytes())
    }
}
