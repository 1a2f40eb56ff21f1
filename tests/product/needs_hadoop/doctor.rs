//! Settings that would let a pipeline fail or go wrong on a sound cluster.

use super::site::Site;
use crate::harness::Sandbox;

#[test]
#[ignore = "needs the test cluster"]
fn a_closed_work_folder_fails_and_another_time_zone_is_warned_of() {
    let Site { conf, hadoop, .. } = Site::shared();
    let sandbox = Sandbox::with_settings(&format!(
        "[hadoop]\nconf_dir = {conf:?}\ncommand = {hadoop:?}\ntimezone = 'Etc/GMT+8'\n\
         [scheduler]\nwork_dir = '/closed/{{user}}'"
    ));
    let report = sandbox.run(&["doctor", "--quick", "--user", "carol"]).expect_code(1).stdout;
    assert!(report.contains("have /closed/carol/uploads or the user's home made"), "{report}");
    assert!(report.contains("is Etc/GMT+8, but the NameNode runs in"), "{report}");
}
