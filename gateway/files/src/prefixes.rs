//! Where the file server's routes start.

pub const PLAIN: &str = "/files";
pub const WEBHDFS: &str = "/webhdfs/v1";

/// Whether a request for `url_path` comes from a client of files.
pub fn is_for_files(url_path: &str) -> bool {
    url_path.starts_with(PLAIN) || url_path.starts_with("/webhdfs/")
}
