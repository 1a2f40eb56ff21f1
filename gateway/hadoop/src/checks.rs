//! Tests each of the cluster's services, and the settings that Howdah's promises lean on.

use howdah_common::{Caller, Error, Kind, StorePath};
use howdah_store::{FileAccess, find};

use crate::{
    cluster::Cluster,
    finding::{DoctorFinding, FindingLevel},
};

impl Cluster {
    /// Writes a small file where the gateway keeps users' work, and deletes it.
    pub async fn check(&self, caller: &Caller) -> Vec<DoctorFinding> {
        let mut findings = Vec::new();
        if let Some(login) = self.web.login() {
            let ticket =
                login.check().await.map(|()| format!("logged in as {}", login.principal()));
            findings.push(DoctorFinding::of("Kerberos", ticket));
            if findings[0].level == FindingLevel::Failed {
                return findings;
            }
        }
        let (hdfs, zone, yarn) = tokio::join!(
            self.check_hdfs(caller),
            self.check_time_zone(caller),
            self.check_yarn(caller),
        );
        findings.into_iter().chain(hdfs).chain(zone).chain(yarn).collect()
    }

    /// Whether the caller could keep a pipeline's files in `folder`. It makes nothing.
    pub async fn check_work_folder(&self, caller: &Caller, folder: &StorePath) -> DoctorFinding {
        let store = &*self.store();
        let user = &caller.user;
        let usable = async {
            for above in folder.ancestors() {
                if find(store, caller, &above).await?.is_some() {
                    store.check_access(caller, &above, FileAccess::CHANGE).await?;
                    break;
                }
            }
            Ok(format!("`{user}` can write in {folder}"))
        };
        let usable = usable.await.map_err(|error: Error| match error.kind {
            Kind::PermissionDenied => error.hint(format!(
                "have {folder} or the user's home made, and given to `{user}`; or set `work_dir` \
                 under `[scheduler]`"
            )),
            _ => error,
        });
        DoctorFinding::of("work folder", usable)
    }

    async fn check_hdfs(&self, caller: &Caller) -> Vec<DoctorFinding> {
        let name_nodes = self.hdfs.check_name_nodes(caller).await;
        let all_answer = name_nodes.iter().all(|[rpc, _]| rpc.level == FindingLevel::Ok);
        let mut findings = name_nodes.concat();
        if all_answer {
            findings.push(self.check_files(caller).await);
            let mut places = self.hive_warehouses().unwrap_or_default();
            places.extend(StorePath::parse(&format!("/user/{}", caller.user)));
            findings.extend(self.hdfs.check(caller, places).await);
        }
        findings.extend(self.hdfs.check_unmounted(&self.site));
        findings
    }

    async fn check_files(&self, caller: &Caller) -> DoctorFinding {
        let user = &caller.user;
        let written = async { self.hdfs.write_and_read(caller, &"/tmp".parse()?).await };
        let written = written.await.map_err(|error| match error.kind {
            _ if error.hint.as_ref().is_some_and(|it| !it.contains("howdah doctor")) => error,
            Kind::PermissionDenied => error.hint(
                "as the HDFS superuser, run `hadoop fs -mkdir -p /tmp` and \
                 `hadoop fs -chmod 1777 /tmp`",
            ),
            Kind::Unavailable => {
                error.hint("`hdfs dfsadmin -report` shows safe mode and DataNodes")
            }
            _ => error,
        });
        DoctorFinding::of("HDFS files", written.map(|()| format!("`{user}` can write in /tmp")))
    }

    async fn check_time_zone(&self, caller: &Caller) -> Option<DoctorFinding> {
        match self.store().time_zone(caller).await {
            Ok(zone) => {
                let zone = zone?;
                let hdfs = self.hdfs.services().next()?;
                Some(match hdfs.time_zone.other_of_name_node(&caller.user).await {
                    None => DoctorFinding::of("time zone", Ok(zone)),
                    Some(other) => DoctorFinding::warning(
                        "time zone",
                        format!("`timezone` is {zone}, but the NameNode runs in {other}"),
                        "remove it from `[hadoop]`, unless Hive and Spark run in that zone",
                    ),
                })
            }
            // An outage is for the other checks to report.
            Err(error) if error.kind == Kind::Unavailable => None,
            Err(error) => Some(DoctorFinding::warning(
                "time zone",
                format!("Parquet timestamps from Hive 2 or Spark are refused: {error}"),
                &error.hint.unwrap_or_default(),
            )),
        }
    }
}
