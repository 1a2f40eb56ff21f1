//! What every sink promises.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    thread,
};

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema, TimeUnit},
    json::ReaderBuilder,
};
use serde_json::{Value, json};

use super::rig::{Place, Rig, Site, Subject, members};
use crate::harness::wait_for;

/// More than a sink is sent at once.
const MANY: i64 = 3500;

pub fn a_polling_reader_sees_only_whole_versions(mut rig: Rig<impl Subject>) {
    rig.site.size = MANY;
    rig.site.publish(1);
    let latest = AtomicI64::new(0);
    thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let wait_until_seen =
                |set| wait_for("the reader", || (latest.load(SeqCst) == set).then_some(()));
            wait_until_seen(1);
            rig.site.publish(2);
            wait_until_seen(2);
            rig.site.result("rollback", &[]).expect_code(0);
            wait_until_seen(1);
        });
        while !publisher.is_finished() {
            latest.store(rig.shown(), SeqCst);
            assert_ne!(latest.load(SeqCst), 0, "a reader found nothing");
        }
    });
    assert_eq!(rig.site.versions()[0]["rows"], MANY);
}

pub fn a_kill_before_the_commit_leaves_the_old_version_and_one_after_it_rolls_forward(
    mut rig: Rig<impl Subject>,
) {
    rig.site.publish(1);
    // Nobody carries on with the first, which a person cancels. The others are taken over.
    for (set, point, live) in [(2, "loaded", 1), (3, "loading", 3), (4, "switching", 4)] {
        let before = rig.shown();
        let run = rig.site.publish_until(set, point);
        assert!(point == "switching" || rig.shown() == before);
        rig.site.kill_scheduler();
        rig.site.go_on();
        if set != 3 {
            rig.site.sandbox.run(&["cancel", &run]);
        }
        rig.site.start_scheduler();
        let ending = rig.site.ending(&run);
        assert!(set != 3 || ending["state"] == "succeeded", "{ending}");
        let expected = (live, set as usize - 1);
        wait_for("the sink to settle", || ((rig.shown(), rig.copies()) == expected).then_some(()));
        assert_eq!(rig.site.versions().len(), expected.1);
    }
}

pub fn a_broken_connection_leaves_the_old_version_until_it_is_mended(mut rig: Rig<impl Subject>) {
    rig.site.publish(1);
    let run = rig.site.publish_until(2, "loading");
    let meet_the_outage = |site: &Site| {
        site.go_on();
        wait_for("the outage to show", || site.api(&format!("runs/{run}"))?.find("an outage"));
    };
    if let Some(relay) = rig.subject.relay() {
        relay.set_broken(true);
        meet_the_outage(&rig.site);
        assert_eq!(rig.shown(), 1);
        relay.set_broken(false);
    } else {
        rig.site.without_gateway(|site| {
            meet_the_outage(site);
            site.sandbox.write("stalls/loaded", "");
        });
        wait_for("the second load", || rig.site.sandbox.path("stalls/stalled").metadata().ok());
        assert_eq!(rig.shown(), 1);
        rig.site.go_on();
    }
    rig.site.expect_success(&run);
    assert_eq!((rig.shown(), rig.copies()), (2, 2));
}

pub fn a_late_switch_changes_nothing(rig: Rig<impl Subject>) {
    // A sink's first switch has no earlier one to compare with, so both are tried.
    for set in [1, 3] {
        let late = rig.site.publish_until(set, "switching");
        rig.site.publish(set + 1);
        rig.site.go_on();
        rig.site.expect_success(&late);
        assert_eq!(rig.shown(), set + 1);
    }
    assert_eq!(rig.site.versions()[0]["live"], true);
}

pub fn an_old_slot_a_failed_check_or_no_rows_replace_nothing_unless_forced(rig: Rig<impl Subject>) {
    let site = &rig.site;
    let force = |reason| site.sandbox.ok(&["result", "force", "p", "--reason", reason]);
    (1..=3).for_each(|set| site.put_set(set));
    site.run(1, &["--at", "2024-01-02"]).expect_code(0);
    let old = site.run(2, &["--at", "2024-01-01", "--detach"]).expect_code(0).stdout;
    site.expect_success(old.trim());
    assert_eq!((rig.shown(), rig.copies()), (1, 1));
    site.sandbox.ok(&["result", "force", old.trim(), "--reason", "the later one is wrong"]);
    assert_eq!(rig.shown(), 2);

    rig.write_pipeline("{name: sane, verify: {DATA, columns: {missing: any}}}, ", "");
    site.run(3, &[]).expect_code(1);
    site.sandbox
        .run(&["mark", "p", "sane", "skipped"])
        .expect_code(1)
        .expect_stderr("not verified");
    assert_eq!((rig.shown(), rig.copies()), (2, 2));
    force("it is not needed");
    assert_eq!(rig.shown(), 3);
    let forced = site.versions().remove(0)["forced"].take();
    assert_eq!(forced, json!({ "by": howdah_common::os_user(), "reason": "it is not needed" }));

    site.put_keys(4, []);
    rig.write_pipeline("", "");
    site.run(4, &[]).expect_code(1).expect_stderr("allow_empty");
    assert_eq!((rig.shown(), rig.copies()), (3, 3));
    rig.write_pipeline("", "allow_empty: true");
    site.run(4, &[]).expect_code(0);
    assert_eq!(rig.shown(), 0);
    site.result("rollback", &[]).expect_code(0);
    assert_eq!(rig.shown(), 3);
}

pub fn rollback_reaches_any_kept_version_and_a_hold_stops_runs(rig: Rig<impl Subject>) {
    let site = &rig.site;
    (1..=4).for_each(|set| site.publish(set));
    let runs = site.sandbox.json(&["status", "--json"]);
    let made = |version: &Value| (version["version"].as_i64().unwrap(), version["run_id"].clone());
    let expected = [0, 1, 2].map(|age| (4 - age as i64, runs[age]["id"].clone()));
    assert_eq!(site.versions().iter().map(made).collect::<Vec<_>>(), expected);
    assert_eq!(rig.copies(), 3);

    // With the data gone, nothing could be loaded again.
    assert!(super::rig::RUNTIME.block_on(site.gateway().delete(&site.path("in"), true)).unwrap());
    for (flags, live) in [(&[][..], 3), (&["--to", "4"], 4), (&["--to", "2", "--hold"], 2)] {
        site.result("rollback", flags).expect_code(0);
        assert_eq!(rig.shown(), live);
    }
    site.result("rollback", &["--to", "1"]).expect_code(1).expect_stderr("keeps no version 1");
    site.publish(5);
    assert_eq!((rig.shown(), rig.copies()), (2, 3));
    site.result("release", &[]).expect_code(0).expect_stderr("--to 5");
    site.publish(6);
    assert_eq!((rig.shown(), rig.copies()), (6, 3));
}

pub fn only_what_was_published_is_ever_deleted(rig: Rig<impl Subject>) {
    let Rig { site, subject } = &rig;
    rig.write_pipeline("", "keep: 1");
    site.put_set(1);
    if subject.plant(site, Place::InTheWay) {
        site.run(1, &[]).expect_code(1).expect_stderr("did not create it");
        assert!(subject.uproot(site, Place::InTheWay));
    }
    assert!(subject.plant(site, Place::Beside));
    (1..=2).for_each(|set| site.publish(set));
    assert!(subject.uproot(site, Place::Beside));
    assert_eq!((rig.shown(), rig.copies()), (2, 1));
}

pub fn a_redone_publish_puts_back_what_was_deleted(rig: Rig<impl Subject>) {
    (1..=2).for_each(|set| rig.site.publish(set));
    rig.subject.wreck(&rig.site);
    rig.site.sandbox.ok(&["redo", "p", "--from-step", "serve"]);
    assert_eq!(rig.shown(), 2);
    rig.site.result("rollback", &[]).expect_code(0);
    assert_eq!(rig.shown(), 1);
}

/// For sinks that have keys.
pub fn a_bad_key_is_named(rig: Rig<impl Subject>) {
    let site = &rig.site;
    site.publish(1);
    let many_and = |last| (1..=MANY).map(Some).chain([last]).collect();
    for (ids, fault) in [
        (vec![Some(7), Some(8), Some(7)], "rows 1 and 3 have the same key, `7`"),
        (many_and(Some(2)), "rows 2 and 3501 have the same key, `2`"),
        (many_and(None), "row 3501 is rejected: its key `id` is NULL"),
    ] {
        site.put_keys(2, ids);
        site.run(2, &[]).expect_code(1).expect_stderr(fault).expect_stderr(r#""n":2}"#);
        assert_eq!((rig.shown(), rig.copies()), (1, 1));
    }
}

const TEXT: &str = "=1+1 \"a\", 'b'\\N\t北京 🐘 e\u{301} \u{202e}\r\nend\\";

/// For sinks that hold whole rows.
pub fn values_arrive_intact(rig: Rig<impl Subject>) {
    let field = |name, data_type| Field::new(name, data_type, true);
    let fields = vec![
        field("id", DataType::Int64),
        field("big", DataType::Int64),
        field("money", DataType::Decimal128(38, 10)),
        field("ratio", DataType::Float64),
        field("moment", DataType::Timestamp(TimeUnit::Microsecond, None)),
        field("day", DataType::Date32),
        field("flag", DataType::Boolean),
        field("words", DataType::Utf8),
        field("list", DataType::new_list(DataType::Int64, true)),
        Field::new_struct("pair", vec![field("a", DataType::Utf8)], true),
    ];
    let columns = "id BIGINT, big BIGINT, money DECIMAL(38,10), ratio DOUBLE, moment TIMESTAMP, \
                   day DATE, flag BOOLEAN, words STRING, list ARRAY<BIGINT>, pair STRUCT<a:STRING>";
    let text = json!(TEXT);
    let rows = [
        format!(
            r#"{{"id":1,"big":9223372036854775807,"money":1234567890123456789012345678.0123456789,
            "ratio":0.1,"moment":"2024-02-29T23:59:59.123456","day":"1969-12-31","flag":true,
            "words":{text},"list":[9007199254740993,null],"pair":{{"a":{text}}}}}"#
        ),
        r#"{"id":2,"big":null,"money":null,"ratio":null,"moment":null,"day":null,"flag":null,
            "words":null,"list":null,"pair":null}"#
            .into(),
        r#"{"id":3,"big":-9223372036854775808,"money":-0.0000000001,"ratio":-2.5,
            "moment":"1970-01-01T00:00:00","day":"9999-12-31","flag":false,
            "words":"","list":[1],"pair":{"a":""}}"#
            .into(),
    ];
    rig.subject.prepare(&rig.site, columns);
    rig.site.put_batch("values", &batch(fields, &rows.concat()));
    rig.site.run("values", &[]).expect_code(0);

    let mut found = rig.subject.read(&rig.site);
    found.sort_by_key(|row| members(row)["id"].to_string());
    // A number is compared as it is written, since parsing would round it.
    let exactly = |row: &String| -> Vec<_> {
        let member = |(name, raw): (String, &serde_json::value::RawValue)| {
            let value: Value = serde_json::from_str(raw.get()).unwrap();
            (name, if value.is_number() { raw.to_string() } else { value.to_string() })
        };
        members(row).into_iter().map(member).collect()
    };
    assert_eq!(found.iter().map(exactly).collect::<Vec<_>>(), rows.each_ref().map(exactly));
}

/// For indexes.
pub fn words_are_found(rig: Rig<impl Subject>) {
    let fields =
        vec![Field::new("id", DataType::Int64, true), Field::new("line", DataType::Utf8, true)];
    let lines = ["The old MAN and the sea", "a man, old", "我爱北京天安门", "东北的京剧"];
    let rows = (1..).zip(lines).map(|(id, line)| json!({ "id": id, "line": line }).to_string());
    rig.site.put_batch("lines", &batch(fields, &rows.collect::<String>()));
    rig.site.run("lines", &[]).expect_code(0);
    for (query, ids) in [
        ("man OLD", "12"),
        ("\"old man\"", "1"),
        ("北京", "3"),
        ("京", "34"),
        ("sea OR 北京", ""),
        ("(sea*", "1"),
    ] {
        let hits = rig.site.result("search", &[query, "--json"]).expect_code(0).stdout;
        let mut hits: Vec<_> = hits.lines().map(|row| members(row)["id"].to_string()).collect();
        hits.sort();
        assert_eq!(hits.concat(), ids, "{query}");
    }
}

fn batch(fields: Vec<Field>, json: &str) -> RecordBatch {
    let reader = ReaderBuilder::new(Arc::new(Schema::new(fields))).build(json.as_bytes());
    reader.unwrap().next().unwrap().unwrap()
}
