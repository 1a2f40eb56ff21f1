//! The one judge of which roles a job takes, whatever its engine.
//!
//! A kind of job only states facts about itself. What SQL does can turn on its variables, so its
//! engine also asks [`Job::allow_script`] as it goes.
//!
//! [`Job::allow_script`]: howdah_engine::Job::allow_script

use std::sync::Arc;

use howdah_common::{Caller, Context, Result, Role, SideEffects, StorePath, Work};
use howdah_engine::Engine;
use howdah_hiveql::{Footprint, SqlWrite};
use tokio::task::spawn_blocking;

use crate::programs::Programs;

pub struct Rights {
    /// The store folders, with `{user}` for their owner, that take a result without `write`.
    pub own_folders: Vec<String>,
    pub has_kerberos_login: bool,
    pub programs: Arc<Programs>,
}

impl Rights {
    pub async fn check(&self, caller: &Caller, engine: &dyn Engine, work: &Work) -> Result<()> {
        if engine.runs_programs_here(work) {
            check_program_roles(caller, self.gives_ticket(engine))?;
            if !caller.has(Role::Admin) {
                self.programs.require_confinement().await?;
            }
        }
        check_data_roles(caller, work, engine.is_cluster(), &self.own_folders).await
    }

    /// Whether what `engine` runs on this machine holds the gateway's own Kerberos ticket.
    pub fn gives_ticket(&self, engine: &dyn Engine) -> bool {
        engine.is_cluster() && self.has_kerberos_login
    }
}

fn check_program_roles(caller: &Caller, holds_ticket: bool) -> Result<()> {
    require(caller, Role::Exec, "the job runs programs on the gateway's machine")?;
    if holds_ticket {
        require(caller, Role::Admin, "the job's program would hold the gateway's Kerberos ticket")?;
    }
    Ok(())
}

async fn check_data_roles(
    caller: &Caller,
    work: &Work,
    is_on_cluster: bool,
    own_folders: &[String],
) -> Result<()> {
    if work.uses_store() {
        require(caller, Role::Read, "the job reads files")?;
    }
    if caller.has(Role::Write) {
        return Ok(());
    }
    if let Some(output) = work.named_output()
        && !is_in_own_folder(caller, output, own_folders)
    {
        require(caller, Role::Write, &format!("the job writes {output}"))?;
    }
    let why_it_writes = match work.side_effects() {
        SideEffects::HiveQl(script) => {
            let script = script.to_owned();
            let line = spawn_blocking(move || first_plain_write(&script)).await?;
            line.map(|line| format!("the SQL on line {line} changes tables or files"))
        }
        SideEffects::Program if is_on_cluster => {
            Some("a program on the cluster can change all its user's files".into())
        }
        SideEffects::Program | SideEffects::None => None,
    };
    match why_it_writes {
        Some(why) => require(caller, Role::Write, &why),
        None => Ok(()),
    }
}

fn require(caller: &Caller, role: Role, why: &str) -> Result<()> {
    caller.require(role).context(|| why.into())
}

fn is_in_own_folder(caller: &Caller, path: &StorePath, own_folders: &[String]) -> bool {
    own_folders.iter().any(|pattern| {
        StorePath::parse(&pattern.replace("{user}", &caller.user))
            .is_ok_and(|own| path.below(&own).is_some())
    })
}

/// The line of the first statement that writes, as far as can be told with no variable filled in.
fn first_plain_write(script: &str) -> Option<usize> {
    let mut footprint = Footprint::default();
    for statement in howdah_hiveql::split(script).ok()? {
        footprint.add(&statement.text);
        if footprint.has_changes() {
            let is_plain = !statement.text.contains("${") && !statement.text.contains("{{");
            return (is_plain && !SqlWrite::all_in(&statement.text).is_empty())
                .then_some(statement.line);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const EMBEDDED: bool = false;
    const CLUSTER: bool = true;

    /// The message of the refusal, if `ann` is refused.
    async fn refusal(roles: &[Role], work: &Value, is_on_cluster: bool) -> Option<String> {
        let ann = Caller::new("ann", roles.iter().copied());
        let work = serde_json::from_value(work.clone()).unwrap();
        let own_folders = ["/tmp/howdah-{user}".to_owned()];
        let checked = check_data_roles(&ann, &work, is_on_cluster, &own_folders).await;
        checked.err().map(|error| error.message)
    }

    fn jar() -> Value {
        json!({"jar": {
            "jar": {"name": "a.jar", "source": {"store": "/a.jar"}}, "args": [], "properties": {},
            "env": {}, "files": [], "archives": [], "libjars": [],
        }})
    }

    fn each_kind_writing(output: &str) -> [Value; 3] {
        let import = json!({
            "source": "/in", "format": "csv", "columns": [], "options": {}, "output": output,
        });
        [
            json!({"streaming": {"output": output}}),
            json!({"sql": {"output": output}}),
            json!({"import": import}),
        ]
    }

    #[test]
    fn a_program_takes_exec_and_one_with_the_gateways_ticket_takes_admin() {
        let refused = |role, holds_ticket| {
            check_program_roles(&Caller::new("ann", [role]), holds_ticket).err()
        };
        assert!(refused(Role::Jobs, false).unwrap().message.contains("`exec`"));
        assert_eq!(refused(Role::Exec, false), None);
        assert!(refused(Role::Exec, true).unwrap().message.contains("`admin`"));
        assert_eq!(refused(Role::Admin, true), None);
    }

    #[tokio::test]
    async fn every_kind_but_a_shell_script_takes_read() {
        for work in each_kind_writing("/out").into_iter().chain([jar()]) {
            let why = refusal(&[Role::Write], &work, EMBEDDED).await.unwrap();
            assert!(why.contains("`read`"), "{work}: {why}");
        }
        assert_eq!(refusal(&[], &json!({"shell": {}}), EMBEDDED).await, None);
    }

    #[tokio::test]
    async fn an_output_takes_write_unless_it_is_in_the_callers_own_folder() {
        for work in each_kind_writing("/tmp/howdah-ann/out") {
            assert_eq!(refusal(&[Role::Read], &work, EMBEDDED).await, None);
        }
        for output in ["/out", "/tmp/howdah-bob/out", "/tmp/howdah-anna/out"] {
            for work in each_kind_writing(output) {
                let why = refusal(&[Role::Read], &work, EMBEDDED).await.unwrap();
                assert!(why.starts_with(&format!("the job writes {output}")), "{work}: {why}");
                assert_eq!(refusal(&[Role::Read, Role::Write], &work, EMBEDDED).await, None);
            }
        }
    }

    #[tokio::test]
    async fn a_program_takes_write_only_on_the_cluster() {
        let streaming = json!({"streaming": {}});
        assert_eq!(refusal(&[Role::Read], &streaming, EMBEDDED).await, None);
        for work in [streaming, jar()] {
            assert!(refusal(&[Role::Read], &work, CLUSTER).await.unwrap().contains("`write`"));
        }
    }

    #[tokio::test]
    async fn sql_takes_write_where_it_plainly_writes() {
        let sql = |script: &str| json!({"sql": {"script": script}});
        for place in [EMBEDDED, CLUSTER] {
            let why = refusal(&[Role::Read], &sql("SELECT 1;\nDROP TABLE t"), place).await;
            assert!(why.unwrap().starts_with("the SQL on line 2"));
            // The second is judged by its engine, once the variable is known.
            for script in ["SELECT 1", "DROP TABLE ${hivevar:name}"] {
                assert_eq!(refusal(&[Role::Read], &sql(script), place).await, None);
            }
        }
    }
}
