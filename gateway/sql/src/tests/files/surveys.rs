//! A survey is kept for its caller, while its files stay as they are.

use std::{fs::File, time::SystemTime};

use howdah_common::{Caller, Format, Role};

use super::uploads::dataset;
use crate::{import::OpenedDataset, storage::CallerStore, tests::Site};

/// Large enough for its survey to be kept.
fn csv(value: &str) -> String {
    format!("v,padding\n{}", format!("{value},{}\n", "x".repeat(1000)).repeat(300))
}

async fn open(site: &Site, caller: Caller, format: Format) -> OpenedDataset {
    let files = CallerStore { store: site.store.clone(), caller };
    OpenedDataset::open(&files, &dataset("/in", format, Vec::new())).await.unwrap()
}

#[tokio::test]
async fn unchanged_files_are_surveyed_once_for_each_caller() {
    let site = Site::new();
    site.put("/in/a.csv", csv("1"));
    let ana = Caller::admin("ana");
    let first = open(&site, ana.clone(), Format::Auto).await.layout;
    assert!(open(&site, ana.clone(), Format::Auto).await.layout.shares_survey_with(&first));

    let with_fewer_roles = Caller { roles: [Role::Read].into(), ..ana.clone() };
    for other in [Caller::admin("bob"), with_fewer_roles] {
        assert!(!open(&site, other, Format::Auto).await.layout.shares_survey_with(&first));
    }
    assert!(!open(&site, ana, Format::Csv).await.layout.shares_survey_with(&first));
}

#[tokio::test]
async fn a_change_is_seen_though_it_keeps_the_length_and_the_time() {
    let site = Site::new();
    let first_type = async || {
        open(&site, Caller::admin("ana"), Format::Auto).await.layout.columns[0].1.to_string()
    };
    let put_back_dated = |content: String| {
        site.put("/in/a.csv", content);
        let file = File::options().write(true).open(site.file("/in/a.csv")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    };
    put_back_dated(csv("123"));
    assert_eq!(first_type().await, "bigint");
    put_back_dated(csv("1.5"));
    assert_eq!(first_type().await, "double");
    site.put("/in/b.csv", csv("abc").repeat(2));
    assert_eq!(first_type().await, "string");
}
