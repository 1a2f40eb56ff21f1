//! Tables and folders that several users meet at.

use howdah_common::{Attributes, Kind, Work};

use super::{ALL_BUT_ADMIN, outcome, path, sql};
use crate::harness::Sandbox;

/// Makes the table `claim`, which takes `folder` for its own.
fn table_over(folder: &str) -> Work {
    sql(&format!("CREATE TABLE claim (s STRING); ALTER TABLE claim SET LOCATION '{folder}'"))
}

#[tokio::test]
async fn a_table_over_anothers_folder_does_not_tie_their_hands() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    ann.write_file(&path("/reports/a"), "x".into(), false).await.unwrap();
    outcome(&bob, table_over("/reports")).await.unwrap();
    let private = Attributes { permission: Some(0o700), ..Default::default() };
    ann.set_attributes(&path("/reports"), private).await.unwrap();
    outcome(&ann, sql("INSERT OVERWRITE DIRECTORY '/reports' SELECT 1")).await.unwrap();
    assert_eq!(bob.list(&path("/reports")).await.unwrap_err().kind, Kind::PermissionDenied);
}

#[tokio::test]
async fn a_table_over_an_admins_folder_does_not_tie_theirs() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    daemon.client().write_file(&path("/data/day/a"), "x".into(), false).await.unwrap();
    outcome(&bob, table_over("/data")).await.unwrap();
    sandbox.ok(&["fs", "rm", "-r", "/data/day"]);

    outcome(&bob, sql("CREATE TABLE his AS SELECT 1 AS n")).await.unwrap();
    let warehouse = sandbox.ok(&["sql", "-e", "SHOW CREATE TABLE his"]);
    let folder = warehouse.split('\'').find(|part| part.ends_with("/his")).unwrap();
    sandbox.run(&["fs", "rm", "-r", folder]).expect_code(1).expect_stderr("files of the table");
}

#[tokio::test]
async fn what_could_not_be_deleted_outright_is_not_deleted_by_way_of_a_bin_or_the_trash() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    sandbox.ok(&["fs", "mkdir", "/shared"]);
    sandbox.ok(&["fs", "chmod", "777", "/shared"]);
    let hers = path("/shared/hers");
    let file = path("/shared/hers/rows");
    ann.write_file(&file, "x".into(), false).await.unwrap();
    bob.make_folders(&path("/shared/his")).await.unwrap();
    outcome(&bob, table_over("/shared/hers")).await.unwrap();
    for refusal in [
        bob.safe_delete(&hers, true).await.err(),
        bob.replace_folder(&path("/shared/his"), &hers).await.err(),
        outcome(&bob, sql("DROP TABLE claim PURGE")).await.err(),
    ] {
        assert_eq!(refusal.map(|error| error.kind), Some(Kind::PermissionDenied));
    }
    assert_eq!(ann.read_file(&file, 0, 9).await.unwrap(), b"x");
}

#[tokio::test]
async fn an_admin_who_clears_a_table_takes_nothing_that_its_owner_could_not() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    ann.write_file(&path("/hers/rows"), "x".into(), false).await.unwrap();
    let plain = outcome(&bob, sql("CREATE TABLE t (s STRING) LOCATION '/hers'")).await;
    assert!(plain.unwrap_err().hint.unwrap().contains("EXTERNAL"));

    outcome(&bob, table_over("/hers")).await.unwrap();
    let parts = "CREATE TABLE parts (s STRING) PARTITIONED BY (p INT) LOCATION '/parts'; \
                 ALTER TABLE parts ADD PARTITION (p=1) LOCATION '/hers' PARTITION (p=2)";
    sandbox.run(&["sql", "-e", "TRUNCATE TABLE claim"]).expect_code(1).expect_stderr("not bob's");
    sandbox.ok(&["sql", "-e", "DROP TABLE claim PURGE"]);
    outcome(&bob, sql(parts)).await.unwrap();
    sandbox.ok(&["sql", "-e", "ALTER TABLE parts DROP PARTITION (p>0) PURGE"]);
    assert_eq!(bob.list(&path("/parts")).await.unwrap(), []);
    assert_eq!(ann.read_file(&path("/hers/rows"), 0, 9).await.unwrap(), b"x");
}

#[tokio::test]
async fn a_shared_tables_new_partitions_are_shared() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    let create = "CREATE TABLE t (n INT) PARTITIONED BY (a INT, b INT) LOCATION '/t'";
    outcome(&ann, sql(create)).await.unwrap();
    sandbox.ok(&["fs", "chmod", "777", "/t"]);
    for (user, statement) in [
        (&bob, "INSERT INTO t PARTITION (a=1, b=1) VALUES (1)"),
        (&ann, "INSERT OVERWRITE TABLE t PARTITION (a=1, b=1) VALUES (2)"),
        (&ann, "ALTER TABLE t ADD PARTITION (a=2, b=1)"),
        (&bob, "INSERT INTO t PARTITION (a=2, b=1) VALUES (3)"),
        (&bob, "INSERT OVERWRITE TABLE t PARTITION (a=3, b=1) VALUES (4)"),
        (&ann, "INSERT INTO t PARTITION (a=3, b=1) VALUES (5)"),
    ] {
        outcome(user, sql(statement)).await.expect(statement);
    }
    assert_eq!(sandbox.ok(&["sql", "-e", "SELECT sum(n) FROM t"]), "14\n");
    outcome(&ann, sql("DROP TABLE t")).await.unwrap();
}

#[tokio::test]
async fn anothers_table_does_not_take_the_name_of_a_step() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    let his = "CREATE TABLE counts AS SELECT 10 AS n; CREATE VIEW his AS SELECT n FROM counts";
    outcome(&bob, sql(his)).await.unwrap();
    let sum =
        "CREATE TABLE found AS SELECT a.n + b.n + c.n AS n FROM counts a, his b, default.counts c";
    let steps = format!("[{{ name: counts, sql: SELECT 1 AS n }}, {{ name: sum, sql: '{sum}' }}]");
    sandbox.write("p.yaml", format!("name: p\nsteps: {steps}"));
    sandbox.ok(&["run", "p.yaml"]);
    assert_eq!(sandbox.ok(&["sql", "-e", "SELECT n FROM found"]), "21\n");
}
