//! Reads one of Hadoop's configuration files, with the files that it includes.

use std::{fs, path::Path};

use howdah_common::{Context, Error, Result};
use roxmltree::{Document, Node, ParsingOptions};

/// Far above what sites use, and so the sign of a file that includes itself.
const MAX_INCLUDE_DEPTH: usize = 16;

pub struct Property {
    pub name: String,
    pub value: String,
    /// Later files may not change it.
    pub is_final: bool,
}

/// The file's properties, in order.
pub fn read(path: &Path) -> Result<Vec<Property>> {
    let mut found = Vec::new();
    read_into(path, 0, &mut found)?;
    Ok(found)
}

fn read_into(path: &Path, depth: usize, found: &mut Vec<Property>) -> Result<()> {
    let fault = |cause: String| Error::invalid(format!("cannot read {}: {cause}", path.display()));
    if depth > MAX_INCLUDE_DEPTH {
        return Err(fault("it includes itself".into()));
    }
    let folder = path.parent().unwrap_or(path);
    let bytes = fs::read(path).context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    // The parser borrows an entity's text, and a site is read once in a process's life.
    let entity = |_: Option<&str>, uri: &str| match fs::read_to_string(folder.join(local(uri))) {
        Ok(text) => Ok(Some(&*text.leak())),
        Err(error) => Err(format!("{uri}: {error}")),
    };
    let options =
        ParsingOptions { allow_dtd: true, entity_resolver: Some(&entity), ..Default::default() };
    let document = Document::parse_with_options(&text, options)
        .map_err(|error| fault(error.to_string()).caused_by(error))?;
    visit(document.root_element(), folder, depth, found)
}

fn visit(node: Node, folder: &Path, depth: usize, found: &mut Vec<Property>) -> Result<()> {
    match node.tag_name().name() {
        "property" => found.extend(property(node)),
        "include" => {
            let included = folder.join(local(node.attribute("href").unwrap_or_default()));
            match child(node, "fallback") {
                Some(fallback) if !included.exists() => visit(fallback, folder, depth, found)?,
                _ => read_into(&included, depth + 1, found)?,
            }
        }
        _ => {
            for inner in node.children().filter(Node::is_element) {
                visit(inner, folder, depth, found)?;
            }
        }
    }
    Ok(())
}

/// Hadoop takes each part as an element or an attribute, and ignores a property with no value.
fn property(node: Node) -> Option<Property> {
    let part = |name: &str| match child(node, name) {
        Some(part) => {
            Some(part.children().filter(Node::is_text).filter_map(|n| n.text()).collect())
        }
        None => node.attribute(name).map(String::from),
    };
    Some(Property {
        name: part("name")?.trim().into(),
        value: part("value").filter(|value: &String| !value.is_empty())?,
        is_final: part("final").is_some_and(|text| text.trim() == "true"),
    })
}

fn child<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    node.children().find(|inner| inner.tag_name().name() == name)
}

fn local(uri: &str) -> &str {
    uri.strip_prefix("file:").unwrap_or(uri)
}
