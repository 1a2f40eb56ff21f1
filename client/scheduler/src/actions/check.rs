//! Checks a pipeline against this scheduler's settings and its caller's rights.

use howdah_common::{Caller, Error, Result};
use howdah_pipeline::{
    DryRunStep, KeyProblem, Params, Pipeline, Problem, Problems, RESTART_HINT, did_you_mean,
    is_template,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Bundle, Scheduler, SchedulerSetup, SlotQuery, StepOutline, Time,
    channels::mailbox,
    coming_slots,
    db::{self, Database},
    outline,
    stored_pipeline::StoredPipeline,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CheckRequest {
    pub bundle: Bundle,
    #[serde(default)]
    pub params: Params,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// Each has `line`, `column`, `key`, `message` and `hint`. None means that it is valid.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub problems: Vec<Problem>,
    /// What is valid, but unlikely to be meant. They have the same keys as problems.
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Value>")]
    pub warnings: Vec<Problem>,
    /// The file's keys as JSON, if it could be read at all.
    pub file: Option<serde_json::Value>,
    pub steps: Vec<StepOutline>,
    pub next_slots: Vec<String>,
}

/// A run's slot: `at` in the pipeline's zone, or else now. A bare date is that day's slot.
pub fn slot_at(pipeline: &Pipeline, at: Option<&str>) -> Result<Time> {
    let at = at.map(|at| pipeline.schedule.slot_named(at)).transpose()?;
    Ok(at.map_or_else(Time::now, Into::into).whole_second())
}

impl SchedulerSetup {
    /// Fills in every step for a run at `slot`, and checks the pools that they name.
    pub fn dry_run(
        &self,
        pipeline: &Pipeline,
        params: Params,
        slot: Time,
    ) -> Result<Vec<DryRunStep>, Problems> {
        self.dry_run_keeping(pipeline, params, slot, |_| true)
    }

    /// As [`Self::dry_run`], but gives only the `upload` steps.
    pub fn dry_run_uploads(
        &self,
        pipeline: &Pipeline,
        params: Params,
        slot: Time,
    ) -> Result<Vec<DryRunStep>, Problems> {
        self.dry_run_keeping(pipeline, params, slot, |step| step.upload().is_some()).map(
            |mut steps| {
                // A path that only the run will know can lie only where the scheduler itself may read.
                let is_known = |step: &howdah_pipeline::Step| {
                    step.upload().is_some_and(|it| !is_template(&it.from))
                };
                steps.retain(|dry| dry.step.as_ref().is_none_or(is_known));
                steps
            },
        )
    }

    fn dry_run_keeping(
        &self,
        pipeline: &Pipeline,
        params: Params,
        slot: Time,
        keep: fn(&howdah_pipeline::Step) -> bool,
    ) -> Result<Vec<DryRunStep>, Problems> {
        self.check_pools(pipeline)?;
        pipeline.dry_run_keeping(
            &pipeline.scope("RUN", slot.timestamp(), params, self.vars.clone()),
            keep,
        )
    }

    fn check_pools(&self, pipeline: &Pipeline) -> Result<(), Problems> {
        let unknown_pool = |(at, step): (usize, &howdah_pipeline::Step)| {
            let pool = step.pool.as_ref().filter(|pool| !self.pools.contains_key(*pool))?;
            let nearest = did_you_mean(pool, self.pools.keys().map(String::as_str));
            let problem =
                KeyProblem::new(format!("steps.{at}.pool"), format!("there is no pool `{pool}`"));
            Some(problem.hint(format!(
                "add `{pool} = 2` under [pools] in howdah.toml, and {RESTART_HINT}; {nearest}"
            )))
        };
        let problems: Vec<_> = pipeline.steps.iter().enumerate().filter_map(unknown_pool).collect();
        if problems.is_empty() { Ok(()) } else { Err(pipeline.locate(problems)) }
    }

    /// As [`Self::dry_run`], but gives only the `upload` steps, for a pipeline whose
    /// runs may yet be given the values that it lacks.
    pub fn dry_run_ahead(
        &self,
        pipeline: &Pipeline,
        params: Params,
    ) -> Result<Vec<DryRunStep>, Problems> {
        if params.values().any(|value| value.is_null()) {
            return self.check_pools(pipeline).map(|()| Vec::new());
        }
        self.dry_run_uploads(pipeline, params, Time::now().whole_second())
    }

    /// A sink, an alert or a `notify` that could never work must not wait for the night to be found out.
    pub(crate) fn check_connections(
        &self,
        pipeline: &Pipeline,
        owner: &str,
    ) -> Result<(), Problems> {
        let mut problems = Vec::new();
        for (at, step) in pipeline.steps.iter().enumerate() {
            let Some(publish) = step.publish() else { continue };
            for (place, sink) in publish.to.iter().enumerate() {
                let key = format!("steps.{at}.publish.to.{place}.{}", sink.kind());
                problems.extend(
                    self.sinks.check(sink, owner).err().map(|error| connection_problem(key, error)),
                );
            }
        }
        let alerts = pipeline.file.alerts.iter().enumerate();
        let alerts =
            alerts.map(|(at, alert)| (format!("alerts.{at}"), &alert.webhook, &alert.email));
        let notices = pipeline.steps.iter().enumerate().filter_map(|(at, step)| {
            Some((format!("steps.{at}.notify"), &step.notify()?.webhook, &step.notify()?.email))
        });
        for (parents, webhook, email) in alerts.chain(notices) {
            let webhook =
                webhook.iter().map(|name| ("webhook", self.webhook(name, Some(owner)).map(drop)));
            let email = email.iter().map(|address| {
                let server = self.mail_server(Some(owner)).map(drop);
                let is_filled_in_later = parents.starts_with("steps") && is_template(address);
                ("email", if is_filled_in_later { server } else { mailbox(address).and(server) })
            });
            for (key, checked) in webhook.chain(email) {
                problems.extend(
                    checked
                        .err()
                        .map(|error| connection_problem(format!("{parents}.{key}"), error)),
                );
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(pipeline.locate(problems)) }
    }
}

/// The sinks say what to change in `howdah.toml`, and do not know when it is read.
fn connection_problem(key: String, error: Error) -> KeyProblem {
    let mut problem = KeyProblem::from_error(key, error);
    if let Some(hint) = problem.hint.as_mut().filter(|hint| hint.contains("howdah.toml")) {
        hint.push_str(&format!("; after a change to that file, {RESTART_HINT}"));
    }
    problem
}

impl Scheduler {
    pub async fn check(&self, caller: Caller, request: CheckRequest) -> Result<Checked> {
        request.bundle.check_size()?;
        let file = Pipeline::read_keys(&request.bundle.source);
        let pipeline = match request.bundle.compile() {
            Ok(pipeline) => pipeline,
            Err(problems) => {
                return Ok(Checked { problems: problems.0, file, ..Default::default() });
            }
        };
        let settings = &self.settings;
        let params = pipeline.params_with(&request.params)?;
        // A problem and no error, so that the editor opens a version that has such a value stored.
        let problems = pipeline
            .check_params(&request.params)
            .map_err(|error| pipeline.locate(vec![KeyProblem::from_error("params", error)]))
            .and_then(|()| settings.dry_run_ahead(&pipeline, params))
            .and_then(|steps| settings.check_uploads(&pipeline, &request.bundle, steps))
            .and_then(|()| settings.check_connections(&pipeline, &caller.user))
            .err();
        let mut checked = Checked {
            problems: problems.map(|problems| problems.0).unwrap_or_default(),
            warnings: pipeline.warnings().0,
            steps: outline(&pipeline),
            next_slots: coming_slots(&pipeline, &SlotQuery::default())?,
            file,
        };
        let missing = check_upstreams(&self.database, &caller, &pipeline, &[]).await?;
        checked.problems.extend(pipeline.locate(missing).0);
        Ok(checked)
    }
}

/// A name that is mistyped would leave the pipeline waiting for ever.
pub(super) async fn check_upstreams(
    database: &Database,
    caller: &Caller,
    pipeline: &Pipeline,
    alongside: &[String],
) -> Result<Vec<KeyProblem>> {
    let pool = database.pool();
    let mut problems = Vec::new();
    for (key, name) in pipeline.upstreams() {
        let is_coming = name == pipeline.name() || alongside.iter().any(|other| other == name);
        match StoredPipeline::load(pool, name).await? {
            Some(upstream) => {
                problems.extend(pipeline.zone_problem(name, &upstream.details.timezone))
            }
            None if is_coming => {}
            None => {
                let own = db::pipelines::names_owned_by(pool, &caller.user).await?;
                let nearest = did_you_mean(name, own.iter().chain(alongside).map(String::as_str));
                let problem = KeyProblem::new(key, format!("there is no stored pipeline `{name}`"));
                problems.push(
                    problem.hint(format!("apply it first, or in the same command; {nearest}")),
                );
            }
        }
    }
    Ok(problems)
}
