//! Writes the forms' keys as YAML, keeping the author's text for whatever did not change.

use std::collections::HashMap;

use howdah_common::Result;
use howdah_pipeline::{Pipeline, to_yaml};
use serde_json::{Map, Value, json};

/// Each new line of a step gets the indent of the old ones.
const MAX_INDENT: usize = 32;

/// A top-level key or a step, as it was written.
struct Block {
    /// The comments and blank lines above it.
    lead: String,
    text: String,
}

/// A block that is valid YAML by itself.
struct ReadBlock {
    block: Block,
    value: Value,
}

/// A text, cut into blocks.
struct Outline {
    blocks: Vec<Block>,
    /// The comments after the last block.
    trailer: String,
}

/// Each top-level key, and each step, is either kept whole or written afresh below its comments.
pub(crate) fn rewrite(source: &str, file: Map<String, Value>) -> Result<String> {
    // Blocks are read one by one, and the limit on what aliases expand to is for the whole.
    let is_too_large = source.contains('&') && Pipeline::read_keys(source).is_none();
    let Outline { blocks, trailer } = split(if is_too_large { "" } else { source }, 0);
    let blocks = read_all(blocks);
    let mut by_key = HashMap::new();
    for old in &blocks {
        for key in old.value.as_object().into_iter().flat_map(Map::keys) {
            // Of two blocks with one key, the first counts.
            by_key.entry(key).or_insert(old);
        }
    }
    let mut text = String::new();
    for (key, value) in &file {
        let wanted = json!({ key: value });
        let old = by_key.remove(key);
        let steps = value.as_array().filter(|steps| key == "steps" && !steps.is_empty());
        text += old.map_or("", |old| &old.block.lead);
        if let Some(old) = old.filter(|old| old.value == wanted) {
            text += &old.block.text;
        } else if let Some(steps) = steps {
            text += &rewrite_steps(old.map_or("", |old| &old.block.text), steps)?;
        } else {
            text += &to_yaml(&wanted)?;
        }
    }
    text += &trailer;
    // Anchors and flow style can tie blocks together, so the pieces may not add up.
    let file = Value::Object(file);
    if Pipeline::read_keys(&text).as_ref() == Some(&file) { Ok(text) } else { to_yaml(&file) }
}

fn rewrite_steps(old: &str, steps: &[Value]) -> Result<String> {
    let items = old.split_once('\n').map_or("", |(_, items)| items);
    let indent = items.lines().find(|line| !is_filler(line)).map_or(2, indent_of).min(MAX_INDENT);
    let blocks = read_all(split(items, indent).blocks);
    let mut by_name = HashMap::new();
    for old in &blocks {
        by_name.entry(&old.value[0]["name"]).or_insert(old);
    }
    let mut text = String::from("steps:\n");
    for step in steps {
        let old = by_name.remove(&step["name"]);
        text += old.map_or("", |old| &old.block.lead);
        match old.filter(|old| old.value[0] == *step) {
            Some(old) => text += &old.block.text,
            None => {
                for line in to_yaml(&json!([step]))?.split_inclusive('\n') {
                    text.extend([&" ".repeat(if line == "\n" { 0 } else { indent }), line]);
                }
            }
        }
    }
    Ok(text)
}

/// Each block starts at `indent`.
fn split(source: &str, indent: usize) -> Outline {
    let mut blocks = Vec::<Block>::new();
    let mut lead = String::new();
    let is_list = source.lines().find(|line| !is_filler(line)).is_some_and(is_item);
    for line in source.lines() {
        let is_outer = indent_of(line) <= indent;
        if line.trim().is_empty() || is_outer && is_filler(line) {
            lead.extend([line, "\n"]);
        } else if is_outer && is_item(line) == is_list {
            blocks.push(Block { lead: std::mem::take(&mut lead), text: format!("{line}\n") });
        } else if let Some(block) = blocks.last_mut() {
            block.text.extend([&std::mem::take(&mut lead), line, "\n"]);
        } else {
            lead.extend([line, "\n"]);
        }
    }
    Outline { blocks, trailer: lead }
}

fn read_all(blocks: Vec<Block>) -> Vec<ReadBlock> {
    let read =
        |block: Block| Pipeline::read_keys(&block.text).map(|value| ReadBlock { block, value });
    blocks.into_iter().filter_map(read).collect()
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_item(line: &str) -> bool {
    line.trim_start().starts_with('-')
}

fn is_filler(line: &str) -> bool {
    matches!(line.trim(), "" | "---") || line.trim_start().starts_with('#')
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    const SOURCE: &str = "\
# About it.
name: sales
schedule: { cron: '0 2 * * *' }   # nightly

steps:
  # The first.
  - name: one
    shell: |
      # not a YAML comment

      echo 1
  # The second.
  - {name: two, shell: echo 2}
# The end.
";

    fn edited(source: &str, edit: impl FnOnce(&mut Value)) -> String {
        let mut file = Pipeline::read_keys(source).unwrap();
        edit(&mut file);
        let text = rewrite(source, file.as_object().unwrap().clone()).unwrap();
        assert_eq!(Pipeline::read_keys(&text), Some(file), "{text}");
        text
    }

    #[test]
    fn only_what_changed_is_written_afresh() {
        assert_eq!(edited(SOURCE, |_| {}), SOURCE);
        let text = edited(SOURCE, |file| file["steps"][1]["shell"] = "echo 3".into());
        let step = "- name: two\n    shell: echo 3";
        assert_eq!(text, SOURCE.replace("- {name: two, shell: echo 2}", step));
    }

    #[test]
    fn a_number_that_is_taken_as_text_keeps_its_spelling() {
        let source =
            "name: a\nsteps: [{name: b, retries: 2, env: {PYTHON: 3.10, N: 1e3}, shell: x}]";
        let text = edited(source, |file| file["steps"][0]["shell"] = "y".into());
        let step = &Pipeline::read_keys(&text).unwrap()["steps"][0];
        assert_eq!(step["env"], json!({ "PYTHON": "3.10", "N": "1e3" }));
        assert_eq!(step["retries"], 2);
    }

    #[test]
    fn any_text_in_any_layout_reads_back_as_it_was_given() {
        let sources = [
            SOURCE,
            "{name: a, steps: [{name: one, shell: x}, {name: two, shell: y}]}",
            "---\r\nname: a\r\nsteps:\r\n- name: one\r\n  shell: &s x\r\n\
             - name: two\r\n  shell: *s",
        ];
        let pieces =
            ["\n", " ", "  ", "\t", "#", "- ", ": ", "{{", "'", "\"", "no", "007", "é", "1"];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..600 {
            let count = random.random_range(0..6);
            let text: String = (0..count).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            let at = random.random_range(0..2_usize);
            edited(sources.choose(&mut random).unwrap(), |file| {
                file["steps"][at]["shell"] = text.into()
            });
        }
    }
}
