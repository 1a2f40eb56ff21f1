//! The one judge of which roles a job takes, whatever its engine.
//!
//! What SQL does can turn on its variables, so its engine also asks [`Job::allow_script`] as it goes.
//!
//! [`Job::allow_script`]: howdah_engine::Job::allow_script

use howdah_common::{Caller, Context, JobSpec, Result, Role, StorePath, Work};
use howdah_engine::Engine;
use howdah_hiveql::{Footprint, Write};

use super::{Jobs, places};

impl Jobs {
    /// Refuses a job that `caller` could not submit, for want of a role.
    pub async fn check(&self, caller: &Caller, job: &JobSpec) -> Result<()> {
        match self.parts.choose_engine(job) {
            Ok(engine) => self.check_rights(caller, &**engine, &job.work).await,
            // By the time that it is submitted, the gateway may have one.
            Err(_) => Ok(()),
        }
    }

    pub(super) async fn check_rights(
        &self,
        caller: &Caller,
        engine: &dyn Engine,
        work: &Work,
    ) -> Result<()> {
        let require = |role, why: &str| caller.require(role).context(|| why.into());
        if engine.runs_programs_here(work) {
            require(Role::Exec, "the job runs programs on the gateway's machine")?;
            if engine.is_cluster() && self.parts.login.is_some() {
                require(Role::Admin, "the job's program would hold the gateway's Kerberos ticket")?;
            }
            if !caller.has(Role::Admin) {
                self.programs.require_confinement().await?;
            }
        }
        if places::uses_store(work) {
            require(Role::Read, "the job reads files")?;
        }
        if !caller.has(Role::Write)
            && let Some(why) = self.why_it_writes(caller, engine, work).await?
        {
            require(Role::Write, &why)?;
        }
        Ok(())
    }

    async fn why_it_writes(
        &self,
        caller: &Caller,
        engine: &dyn Engine,
        work: &Work,
    ) -> Result<Option<String>> {
        if let Some(output) = places::named_output(work)
            && !self.is_in_own_folder(caller, output)
        {
            return Ok(Some(format!("the job writes {output}")));
        }
        Ok(match work {
            Work::Sql(sql) => {
                let script = sql.script.clone();
                let line = tokio::task::spawn_blocking(move || first_plain_write(&script)).await?;
                line.map(|line| format!("the SQL on line {line} changes tables or files"))
            }
            Work::Streaming(_) | Work::Jar(_) if engine.is_cluster() => {
                Some("a program on the cluster can change all its user's files".into())
            }
            Work::Streaming(_) | Work::Jar(_) | Work::Import(_) | Work::Shell(_) => None,
        })
    }

    fn is_in_own_folder(&self, caller: &Caller, path: &StorePath) -> bool {
        self.own_folders.iter().any(|pattern| {
            StorePath::parse(&pattern.replace("{user}", &caller.user))
                .is_ok_and(|own| path.below(&own).is_some())
        })
    }
}

/// The line of the first statement that writes, as far as can be told with no variable filled in.
fn first_plain_write(script: &str) -> Option<usize> {
    let mut footprint = Footprint::default();
    for statement in howdah_hiveql::split(script).ok()? {
        footprint.add(&statement.text);
        if footprint.has_changes() {
            let is_plain = !statement.text.contains("${") && !statement.text.contains("{{");
            return (is_plain && !Write::all_in(&statement.text).is_empty())
                .then_some(statement.line);
        }
    }
    None
}
