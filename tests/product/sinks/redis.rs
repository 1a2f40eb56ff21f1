//! Redis in its three layouts, read as the docs tell applications to.

use std::collections::BTreeSet;

use ::redis::{Client, FromRedisValue, cmd};
use serde_json::json;

use super::{
    relay::Relay,
    rig::{Place, Site, Subject, connection},
};
use crate::harness::{Sandbox, required};

pub struct Redis {
    layout: &'static str,
    relay: Relay,
}

impl Redis {
    pub fn new(layout: &'static str) -> Self {
        Self { layout, relay: Relay::to(&required("HOWDAH_TEST_REDIS_URL"), None) }
    }

    fn planted(&self, site: &Site, place: Place) -> String {
        let suffix = match (place, self.layout) {
            (Place::Beside, _) => ":1:theirs",
            (Place::InTheWay, "keys") => ":current",
            (Place::InTheWay, _) => "",
        };
        format!("{}{suffix}", site.name)
    }
}

pub fn ask<T: FromRedisValue>(words: &[&str]) -> T {
    let client = Client::open(required("HOWDAH_TEST_REDIS_URL")).unwrap();
    cmd(words[0]).arg(&words[1..]).query(&mut client.get_connection().unwrap()).unwrap()
}

impl Subject for Redis {
    fn settings(&self, _: &Sandbox) -> String {
        connection("kv", &self.relay.url)
    }

    fn entry(&self, site: &Site) -> String {
        let score = if self.layout == "zset" { "score: n" } else { "" };
        format!("{{kv: {{name: {}, key: id, type: {}, {score}}}}}", site.name, self.layout)
    }

    fn read(&self, site: &Site) -> Vec<String> {
        let name = &site.name;
        match self.layout {
            "hash" => ask(&["HVALS", name]),
            "zset" => {
                let members: Vec<(i64, i64)> = ask(&["ZRANGE", name, "0", "-1", "WITHSCORES"]);
                members.iter().map(|(id, n)| json!({ "id": id, "n": n }).to_string()).collect()
            }
            _ => {
                let version: String = ask(&["GET", &format!("{name}:current")]);
                let keys: Vec<String> = ask(&["KEYS", &format!("{name}:{version}:*")]);
                let words: Vec<_> =
                    ["MGET"].into_iter().chain(keys.iter().map(|key| &**key)).collect();
                if keys.is_empty() { keys } else { ask(&words) }
            }
        }
    }

    fn copies(&self, site: &Site) -> usize {
        let keys: Vec<String> = ask(&["KEYS", &format!("*{}*", site.name)]);
        let version = |key: &String| match key.split_once("@v") {
            Some((_, number)) => number.parse::<u64>().ok(),
            None if *key == site.name => Some(0),
            None => key.split(':').nth(1)?.parse().ok(),
        };
        keys.iter().filter_map(version).collect::<BTreeSet<_>>().len()
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn wreck(&self, site: &Site) {
        assert!(ask::<bool>(&["DEL", &self.planted(site, Place::InTheWay)]));
    }

    fn plant(&self, site: &Site, place: Place) -> bool {
        ask(&["SETNX", &self.planted(site, place), "theirs"])
    }

    fn uproot(&self, site: &Site, place: Place) -> bool {
        ask::<String>(&["GETDEL", &self.planted(site, place)]) == "theirs"
    }
}

mod needs_redis {
    use super::{super::rig::Rig, *};

    #[test]
    #[ignore = "needs Redis"]
    fn a_row_published_again_keeps_no_stale_field_and_may_change_its_layout() {
        let Rig { site, subject: _relayed } = Rig::new(Redis::new("hash"));
        let name = &site.name;
        let publish = |row: &str, keys: &str| {
            site.put(&site.path("in/1/rows.jsonl"), row);
            site.write_pipeline("", &format!("{{kv: {{name: {name}, key: id, {keys}}}}}"), "");
            site.run(1, &[]).expect_code(0);
            site.result("get", &["k"]).expect_code(0).stdout
        };
        publish(r#"{"id":"k","x":1,"y":2}"#, "");
        let row = r#"{"id":"k","x":5,"z":6}"#;
        assert_eq!(publish(row, "").trim(), row);
        assert_eq!(ask::<Vec<String>>(&["HGETALL", name]), ["k", row]);

        assert_eq!(publish(row, "type: keys, value: z").trim(), r#"{"id":"k","z":6}"#);
        assert_eq!(ask::<String>(&["GET", &format!("{name}:3:k")]), "6");
        assert!(!ask::<bool>(&["EXISTS", name]));
        site.result("rollback", &[]).expect_code(0);
        assert_eq!(ask::<String>(&["HGET", name, "k"]), row);
    }

    #[test]
    #[ignore = "needs Redis"]
    fn what_redis_has_lost_is_never_switched_to_and_a_redo_loads_it_again() {
        let rig = Rig::new(Redis::new("hash"));
        let name = &rig.site.name;
        (1..=2).for_each(|set| rig.site.publish(set));
        assert!(ask::<bool>(&["HDEL", &format!("howdah:{name}@v1"), "5"]));
        rig.site.result("rollback", &[]).expect_code(1).expect_stderr("no longer holds");
        assert_eq!(rig.shown(), 2);
        ask::<()>(&["DEL", name, &format!("howdah:{name}"), &format!("howdah:{name}@v1")]);
        rig.site.result("get", &["5"]).expect_code(1).expect_stderr("redo");
        rig.site.sandbox.ok(&["redo", "p", "--from-step", "serve"]);
        assert_eq!(rig.shown(), 2);
    }

    #[test]
    #[ignore = "needs Redis"]
    fn a_score_that_a_sorted_set_would_round_is_refused() {
        let rig = Rig::new(Redis::new("zset"));
        rig.site.put_keys((1 << 53) + 1, [Some(1)]);
        rig.site.run((1_i64 << 53) + 1, &[]).expect_code(1).expect_stderr("row 1 is rejected");
        assert_eq!(rig.copies(), 0);
    }
}
