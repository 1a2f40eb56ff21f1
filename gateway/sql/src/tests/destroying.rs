//! An overwrite is whole or absent, whoever else reads or writes.

use futures::future::join_all;

use super::site::Site;

#[tokio::test]
async fn an_insert_that_fails_late_changes_no_partition() {
    let site = Site::new();
    site.run(
        "CREATE TABLE t (v STRING) PARTITIONED BY (d STRING);
         INSERT INTO t PARTITION (d) VALUES ('old', 'a'), ('old', 'z')",
    )
    .await;
    for verb in ["INSERT OVERWRITE TABLE", "INSERT INTO"] {
        let values = "explode(array('a', 'b', repeat('m', 300), 'z'))";
        site.error(&format!(
            "{verb} t PARTITION (d) SELECT 'new', d FROM (SELECT {values} AS d) x"
        ))
        .await;
        assert_eq!(site.run("SELECT * FROM t ORDER BY d").await, ["old a", "old z"]);
        assert_eq!(site.run("MSCK REPAIR TABLE t; SHOW PARTITIONS t").await, ["d=a", "d=z"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statements_that_write_one_table_take_turns() {
    let site = Site::new();
    join_all((0..6).map(|_| site.run("CREATE TABLE IF NOT EXISTS t AS SELECT 0 AS n"))).await;
    assert_eq!(site.run("SELECT * FROM t").await, ["0"]);
    join_all((0..6).map(|_| site.run("INSERT OVERWRITE TABLE t SELECT n + 1 FROM t"))).await;
    assert_eq!(site.run("SELECT * FROM t").await, ["6"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_beside_overwrites_gets_one_whole_version() {
    let site = Site::new();
    site.run("CREATE TABLE t (n INT) PARTITIONED BY (d INT)").await;
    let fill = |n: u32| {
        format!(
            "INSERT OVERWRITE TABLE t PARTITION (d) SELECT {n}, d
             FROM (SELECT explode(array(1, 2, 3, 4)) AS d) x"
        )
    };
    site.run(&fill(0)).await;
    let writer = async {
        for n in 1..=12 {
            site.run(&fill(n)).await;
        }
    };
    let reader = async {
        loop {
            let seen = site.run("SELECT count(*), count(DISTINCT n), max(n) FROM t").await.concat();
            assert!(seen.starts_with("4 1 "), "{seen}");
            if seen.ends_with(" 12") {
                break;
            }
        }
    };
    tokio::join!(writer, reader);
}
