//! Upkeep that the daemon does when no publisher is left.

mod needs_redis {
    use std::{
        io::{ErrorKind, Read},
        net::TcpListener,
    };

    use sqlx::{Connection, SqliteConnection};

    use crate::{
        harness::{required, wait_for},
        sinks::rig::{RUNTIME, Site},
    };

    #[test]
    #[ignore = "needs Redis"]
    fn a_sink_that_hangs_holds_up_no_other() {
        let mut site = Site::new(|sandbox| {
            sandbox.write("home/url", required("HOWDAH_TEST_REDIS_URL"));
            "[connections.service]\nurl_file = 'url'".into()
        });
        let remote = format!("{{kv: {{name: a{}, key: id, connection: service}}}}", site.name);
        site.write_pipeline("", &format!("{remote}, {{kv: {{name: local, key: id}}}}"), "");
        site.publish(1);
        site.publish(2);
        site.kill_scheduler();

        let hung = TcpListener::bind("127.0.0.1:0").unwrap();
        hung.set_nonblocking(true).unwrap();
        site.sandbox.write("home/url", format!("redis://{}", hung.local_addr().unwrap()));
        let url = format!("sqlite://{}", site.sandbox.path("home/scheduler/state.db").display());
        let mut database = RUNTIME.block_on(SqliteConnection::connect(&url)).unwrap();
        let prune = "UPDATE result_versions SET state = 'discarding' WHERE number = 1";
        let pruned = RUNTIME.block_on(sqlx::query(prune).execute(&mut database)).unwrap();
        assert_eq!(pruned.rows_affected(), 2);
        site.start_scheduler();

        let (mut first_try, _) = wait_for("a try of the hung sink", || hung.accept().ok());
        wait_for("the other's old version to go", || {
            let left = sqlx::query("SELECT 1 FROM result_versions WHERE name = 'local'");
            (RUNTIME.block_on(left.fetch_all(&mut database)).unwrap().len() == 1).then_some(())
        });
        first_try.set_nonblocking(true).unwrap();
        let still_open = first_try.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert_eq!(still_open, Err(ErrorKind::WouldBlock), "it waited for that try to end");
    }
}
