//! Shows a pipeline file's problems and warnings, each with its line.

use std::path::Path;

use console::{StyledObject, style};
use howdah_pipeline::{Problem, Problems};

use crate::output::plain;

pub fn print_problems(path: &Path, source: &str, problems: &Problems) {
    print_located(path, source, problems, &style("error:").for_stderr().red().bold());
}

pub fn print_warnings(path: &Path, source: &str, warnings: &Problems) {
    print_located(path, source, warnings, &style("warning:").for_stderr().yellow().bold());
}

fn print_located(path: &Path, source: &str, problems: &Problems, label: &StyledObject<&str>) {
    const WIDEST_SHOWN: usize = 200;
    for Problem { line, column, message, hint, .. } in &problems.0 {
        errln!("{}:{line}:{column}: {label} {}", path.display(), plain(message));
        let text = source.trim_start_matches('\u{feff}').lines().nth(*line as usize - 1);
        if let Some(text) = text.filter(|text| !text.trim().is_empty() && text.len() < WIDEST_SHOWN)
        {
            let before: String = text.chars().take(*column as usize - 1).collect();
            let indent =
                " ".repeat(console::measure_text_width(&plain(&before).replace('\t', " ")));
            errln!("{line:>5} │ {}\n      │ {indent}^", plain(text).replace('\t', " "));
        }
        if let Some(hint) = hint {
            errln!("{} {}", style("hint:").for_stderr().cyan().bold(), plain(hint));
        }
    }
}
