//! The flights example, against a count made here from its files.

use std::{collections::BTreeMap, fs, path::Path};

use super::sorted_lines;
use crate::harness::{Sandbox, repository};

/// Scheduled, cancelled and late flights, and the worst delay.
type Day = (u64, u64, u64, Option<i64>);

fn count(file: &Path) -> BTreeMap<(String, String), Day> {
    let text = fs::read_to_string(file).unwrap();
    let header: Vec<_> = text.lines().next().unwrap().split(',').collect();
    let mut days = BTreeMap::<_, Day>::new();
    for line in text.lines().skip(1) {
        let row: BTreeMap<_, _> = header.iter().copied().zip(line.split(',')).collect();
        let date = format!("{}-{:0>2}-{:0>2}", row["year"], row["month"], row["day"]);
        let delay = row["arr_delay"].parse().ok();
        let day = days.entry((date, row["carrier"].into())).or_default();
        day.0 += 1;
        day.1 += u64::from(row["dep_time"] == "NA");
        day.2 += u64::from(delay > Some(15));
        day.3 = day.3.max(delay);
    }
    days
}

/// Runs the example on the files beside `flights`, and returns every row of its table.
pub fn run_and_check(sandbox: &Sandbox, flights: &str) -> String {
    let pipeline = repository("examples/flights/pipeline.yaml");
    let flights = repository(flights);
    let data = format!("data={}", flights.parent().unwrap().canonicalize().unwrap().display());
    sandbox.ok(&["run", pipeline.to_str().unwrap(), "-p", &data]);

    let days = count(&flights);
    let line = |((date, carrier), (scheduled, cancelled, late, worst)): (&(_, _), &Day)| {
        let worst = worst.map_or("NULL".into(), |worst| worst.to_string());
        format!("{date}\t{carrier}\t{scheduled}\t{cancelled}\t{late}\t{worst}")
    };
    let table = sandbox.sql(
        "SELECT flight_date, carrier, scheduled, cancelled, late, worst_delay, mean_delay, airline \
         FROM flight_delays",
    );
    let counted = sorted_lines(&table).into_iter().map(|row| row.rsplitn(3, '\t').last().unwrap());
    assert_eq!(counted.collect::<Vec<_>>(), days.iter().map(line).collect::<Vec<_>>());

    let (_, carrier) = days.keys().next().unwrap();
    let own = days.iter().filter(|((_, other), _)| other == carrier);
    let published = sandbox.json(&["result", "get", "carriers", carrier]);
    assert_eq!(published["scheduled"], own.map(|(_, day)| day.0).sum::<u64>());
    sorted_lines(&table).join("\n")
}

pub const SAMPLE: &str = "examples/flights/data/flights-2024-03.csv";
pub const JANUARY: &str = "../shared/data/flights/flights-2013-01.csv";

#[test]
fn a_second_run_replaces_its_days() {
    let sandbox = Sandbox::new();
    assert_eq!(run_and_check(&sandbox, SAMPLE), run_and_check(&sandbox, SAMPLE));
    assert_eq!(
        sandbox.sql("SHOW PARTITIONS flight_delays"),
        "flight_date=2024-03-01\nflight_date=2024-03-02\nflight_date=2024-03-03\n"
    );
}

mod needs_data {
    use super::*;

    #[test]
    #[ignore = "needs ../shared/data"]
    fn a_month_out_of_new_york() {
        let sandbox = Sandbox::new();
        run_and_check(&sandbox, JANUARY);
        let totals = "SELECT sum(scheduled), count(DISTINCT flight_date) FROM flight_delays";
        assert_eq!(sandbox.sql(totals), "27004\t31\n");
    }
}
