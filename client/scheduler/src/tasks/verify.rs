//! The `verify` task. One scan serves all the checks that it can. The others take a query each,
//! and a failed check one more, for its offending rows.

use async_trait::async_trait;
use futures::TryStreamExt;
use howdah_common::{Dataset, Error, JobResult, Kind, Result, SqlJob, Work};
use howdah_hiveql::quote_name;
use howdah_pipeline::Verify;
use howdah_sinks::ResultRows;

use super::{OwnTask, TaskContext, count};
use crate::{
    Outcome, OutcomeDetails,
    checks::{
        self, Check, CheckFinding, CheckLevel, CheckTest, DataIdentity, Measure, Measures,
        SharedScan,
    },
    db::DbResult,
};

const SAMPLE_ROWS: usize = 5;
/// What SQL calls data that is given by its path.
const PATH_TABLE: &str = "checked";

#[async_trait]
impl OwnTask for Verify {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let data = context.dataset(&self.data).await?;
        let identity = match context.recall("data")? {
            Some(identity) => identity,
            None => DataIdentity::take(&context.gateway, &data.path).await?,
        };
        context.remember("data", &identity).await?;
        let name = if self.data.starts_with('/') { PATH_TABLE } else { &self.data };
        let rows = ResultRows::open(&context.gateway, &data).await?;
        let checks = checks::plan(self, &quote_name(name), rows.columns());
        let findings = Examiner { context, name, data }.examine(&checks).await?;
        if !identity.is_current(&context.gateway).await? {
            let message = format!("{} changed while it was being checked", identity.path);
            return Err(Error::new(Kind::Conflict, message).hint("check it once it is complete"));
        }

        let mut transaction = context.fenced().await?;
        checks::record(&mut transaction, &context.run, &context.id, &findings).await?;
        transaction.commit().await.db()?;
        let report = checks::report(&findings);
        if !report.is_empty() {
            context.note(&report).await?;
        }

        let failed = |level| {
            findings.iter().filter(move |finding| !finding.passed && finding.level == level)
        };
        let failures = failed(CheckLevel::Fail).count();
        let warnings = failed(CheckLevel::Warn).count();
        if failures > 0 {
            let message = format!(
                "{failures} of {} failed on `{}`",
                count(findings.len() as u64, "check"),
                self.data
            );
            let hint = format!(
                "mend the data and make it again with `howdah redo {0} --from-step STEP`, \
                 or overrule the checks with `howdah result force {0} --reason TEXT`",
                context.run.id
            );
            return Err(Error::new(Kind::JobFailed, message).details(report).hint(hint));
        }
        let mut summary = format!("{} passed", count((findings.len() - warnings) as u64, "check"));
        if warnings > 0 {
            let names: Vec<_> =
                failed(CheckLevel::Warn).map(|finding| finding.name.as_str()).collect();
            summary += &format!("; {}: {}", count(warnings as u64, "warning"), names.join(", "));
        }
        let details = OutcomeDetails::Verify { data: identity.into(), checks: findings };
        Ok(Outcome { summary: Some(summary), details, ..Default::default() })
    }
}

struct Examiner<'a> {
    context: &'a TaskContext,
    /// The data's name in SQL.
    name: &'a str,
    data: Dataset,
}

impl Examiner<'_> {
    async fn examine(&self, checks: &[Check]) -> Result<Vec<CheckFinding>> {
        let mut scanned = self.scan(checks).await?;
        let mut findings = Vec::new();
        for (place, check) in checks.iter().enumerate() {
            let measured = scanned.remove(&place);
            let finding = self.finding(&format!("check-{}", place + 1), check, measured).await;
            findings.push(finding.map_err(|error| error.context(&check.name))?);
        }
        Ok(findings)
    }

    async fn scan(&self, checks: &[Check]) -> Result<Measures> {
        let mut measures = Measures::new();
        for scan in SharedScan::plan(checks, &quote_name(self.name)) {
            if !scan.is_needed(&measures) {
                continue;
            }
            let blame = |error: Error| match scan.grouped_check() {
                Some(at) => error.context(&checks[at].name),
                None => error,
            };
            let (answer, _) = self.ask(scan.label(), scan.query.clone()).await.map_err(blame)?;
            let row = self.context.gateway.fetch_rows(&answer, 0, 1).await?.rows.pop();
            let row = row.ok_or_else(|| Error::internal("the checks' query returned no row"))?;
            measures.extend(scan.measures(&row));
        }
        Ok(measures)
    }

    async fn finding(
        &self,
        label: &str,
        check: &Check,
        scanned: Option<Measure>,
    ) -> Result<CheckFinding> {
        let scan_found_none = scanned == Some(0.into());
        let measured = scanned.unwrap_or(0.into());
        let TaskContext { scheduler, run, id, gateway, .. } = self.context;
        let (mut finding, offenders) = match &check.test {
            CheckTest::NoRows { query, .. } if !scan_found_none => {
                let (offenders, rows) = self.ask(label, query.clone()).await?;
                let rows = match rows {
                    Some(rows) => rows,
                    None => {
                        let batches = gateway.read_rows(&offenders).await?.batches;
                        batches
                            .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows() as u64))
                            .await?
                    }
                };
                (checks::judge(check, &rows.into(), None), Some(offenders))
            }
            CheckTest::EachRow(offends) if measured.as_f64() > 0.0 => {
                let query = format!(
                    "SELECT * FROM {} WHERE {offends} = 1 LIMIT {SAMPLE_ROWS}",
                    quote_name(self.name)
                );
                (checks::judge(check, &measured, None), Some(self.ask(label, query).await?.0))
            }
            CheckTest::Change { .. } => {
                let baseline =
                    checks::baseline(scheduler.database.pool(), run, &id.step, &check.name).await?;
                (checks::judge(check, &measured, baseline), None)
            }
            _ => (checks::judge(check, &measured, None), None),
        };
        if let Some(offenders) = offenders.filter(|_| !finding.passed) {
            finding.samples = ResultRows::sample(gateway, &offenders, SAMPLE_ROWS).await?;
        }
        Ok(finding)
    }

    /// The query's rows, and their number if the engine counted them.
    async fn ask(&self, label: &str, script: String) -> Result<(Dataset, Option<u64>)> {
        let mut tables = self.context.tables_for(&script).await?;
        tables.insert(self.name.into(), self.data.clone());
        let job = SqlJob {
            script,
            tables,
            output: Some(self.context.scratch(label)?),
            ..Default::default()
        };
        let JobResult { data, rows, .. } =
            self.context.run_job(label, Work::Sql(job)).await?.result;
        Ok((data.ok_or_else(|| Error::invalid("the SQL does not end with a query"))?, rows))
    }
}
