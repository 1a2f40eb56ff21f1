//! Why a Spark application failed. YARN has a JVM's exception, but only the container has Python's.

use howdah_engine::{Job, last_lines};
use howdah_spark::DriverException;

use crate::yarn::{
    cluster::YarnCluster,
    container_logs::ContainerLog,
    framework::FailureCause,
    logs::{first_line, without_stack},
    resource_manager::YarnApplication,
};

const LOG_BYTES: usize = 256 << 10;

/// What YARN's diagnostics say, and what a user can do about it.
const CURES: [(&str, &str); 3] = [
    ("did not initialize spark context", "in cluster mode a program must start a Spark session"),
    ("Shutdown hook called before final status", "return from `main`, in place of `System.exit`"),
    ("memory limits", "raise `spark.driver.memory` or `spark.driver.memoryOverhead`"),
];

pub async fn of_container(cluster: &YarnCluster, job: &Job, app: &YarnApplication) -> FailureCause {
    let printed = driver_stdout(cluster, job, app).await.unwrap_or_default();
    if !printed.is_empty() {
        job.log(format!("stdout of the driver:\n{printed}"));
    }
    let thrown = app.diagnostics.starts_with("User class threw exception");
    let found = DriverException::find(if thrown { &app.diagnostics } else { &printed });
    if let Some(DriverException { summary, details }) = found {
        return FailureCause::new(summary, details);
    }
    let details = if printed.is_empty() { without_stack(&app.diagnostics) } else { printed };
    let cure = CURES.iter().find(|(sign, _)| app.diagnostics.contains(sign));
    FailureCause {
        summary: first_line(&app.diagnostics).into(),
        details: last_lines(&details),
        hint: cure.map(|(_, cure)| cure.to_string()),
    }
}

async fn driver_stdout(cluster: &YarnCluster, job: &Job, app: &YarnApplication) -> Option<String> {
    let log = ContainerLog {
        user: &job.caller.user,
        container: app.master_container()?,
        node: app.am_host_http_address.as_deref()?,
        file: "stdout",
        bytes: LOG_BYTES,
    };
    log.read(cluster).await
}
