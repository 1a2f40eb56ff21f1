//! The property in which a MapReduce job carries its YARN tags.

use howdah_common::{Error, Result};

use crate::site::HadoopSite;

pub const TAGS: &str = "mapreduce.job.tags";

pub fn check_tags(site: &HadoopSite) -> Result<()> {
    if !site.is_final(TAGS) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "the site makes `{TAGS}` final, so jobs could not be found again"
    ))
    .hint("take `<final>` off that property in mapred-site.xml"))
}
