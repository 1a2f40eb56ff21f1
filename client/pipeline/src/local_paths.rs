//! Local paths in a called file, which are relative to that file.

/// `path` as the outermost file would write it. `folder` is empty, or ends with a slash.
pub(crate) fn within(folder: &str, path: &str) -> String {
    if path.starts_with('/') { path.into() } else { format!("{folder}{path}") }
}

pub(crate) fn folder_of(file: &str) -> &str {
    &file[..file.rfind('/').map_or(0, |slash| slash + 1)]
}

/// One spelling for each file, as far as the text tells.
pub(crate) fn tidy(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
