//! What `spark-submit` cannot carry, and what would make it run code on this machine.

use std::collections::BTreeSet;

use howdah_common::{Error, Result, SparkJob, SparkProgram};

/// How the names start of the settings that `spark-submit` only passes on in cluster mode. Others
/// can make it read local files, fetch packages or load classes.
const PASSED_ON: &str = "app.name blacklist. broadcast. cleaner. default. driver.cores \
    driver.extraClassPath driver.extraJavaOptions driver.extraLibraryPath driver.maxResultSize \
    driver.memory driver.resource. dynamicAllocation. \
    excludeOnFailure. executor. executorEnv. files.ignore files.maxPartitionBytes \
    hadoop.avro. hadoop.dfs.blocksize hadoop.dfs.replication hadoop.hive.exec.dynamic. \
    hadoop.hive.exec.max. hadoop.mapreduce.fileoutputcommitter. \
    hadoop.mapreduce.input.fileinputformat. hadoop.mapreduce.output. hadoop.orc. hadoop.parquet. \
    io.compression. kryo locality. master memory. network.timeout port.maxRetries pyspark. python. \
    rdd. reducer. rpc.askTimeout rpc.message. scheduler. serializer shuffle. speculation sql. stage. \
    storage. task. ui.enabled ui.port ui.retained ui.showConsoleProgress yarn.am. \
    yarn.appMasterEnv. yarn.driver. yarn.executor. yarn.max yarn.priority yarn.queue \
    yarn.submit.waitAppCompletion yarn.tags";

pub fn reaches_the_launcher(setting: &str) -> bool {
    let rest = setting.strip_prefix("spark.").unwrap_or(setting);
    !PASSED_ON.split(' ').any(|start| rest.starts_with(start))
}

pub fn check(job: &SparkJob) -> Result<()> {
    job.conf.iter().try_for_each(|(name, value)| SparkJob::check_setting(name, value))?;
    let app = match &job.program {
        SparkProgram::App { file, .. } => Some(file),
        SparkProgram::Sql { script, .. } => {
            if howdah_hiveql::split(script)?.is_empty() {
                return Err(Error::invalid("there is no SQL to run"));
            }
            None
        }
    };
    let mut names = BTreeSet::new();
    for file in
        [&job.jars, &job.py_files, &job.files, &job.archives].into_iter().flatten().chain(app)
    {
        file.check_name_for_yarn()?;
        if !names.insert(&file.name) {
            return Err(Error::invalid(format!("two files are named `{}`", file.name))
                .hint("add `#other-name` to one of them"));
        }
    }
    let is_plain = |name: &&String| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match job.env.keys().find(|name| !is_plain(name)) {
        Some(name) => Err(Error::invalid(format!("`{name}` cannot name a variable"))
            .hint("use letters, digits and `_`")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_settings_that_shape_the_application_stay_off_this_machine() {
        for setting in ["spark.executor.memory", "spark.sql.shuffle.partitions", "spark.yarn.queue"]
        {
            assert!(!reaches_the_launcher(setting), "{setting}");
        }
        for setting in [
            "spark.driver.defaultExtraClassPath",
            "spark.files",
            "spark.jars.packages",
            "spark.yarn.dist.files",
            "spark.yarn.archive",
            "spark.submit.pyFiles",
            "spark.hadoop.fs.hdfs.impl",
            "spark.hadoop.yarn.resourcemanager.address",
            "spark.kerberos.access.hadoopFileSystems",
        ] {
            assert!(reaches_the_launcher(setting), "{setting}");
        }
    }
}
