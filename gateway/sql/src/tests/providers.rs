//! Queries on a provider that is not our scan, and what DataFusion's operators call themselves.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use datafusion::{
    catalog::{MemTable, TableProvider},
    common::Result as DataFusionResult,
    execution::{
        SessionState, SessionStateBuilder,
        memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation, UnboundedMemoryPool},
        runtime_env::RuntimeEnvBuilder,
    },
    physical_plan::collect,
    prelude::SessionConfig,
};
use howdah_common::{Kind, Result};

use crate::{
    error::Lift,
    functions::Environment,
    memory::Pace,
    operators::Operator,
    plan::{self, LateColumns, Options, Readable, ResolvedNames, TablePart},
    syntax::{ast::TableName, parse_query},
    tables::to_text,
    types::columns_of,
    window::with_counted_windows,
};

/// `t`, with `n` from 0 and `team` as plain UTF-8, in two partitions of `batches` batches each.
fn table_in_memory(batches: i32, batch_rows: i32) -> ResolvedNames {
    let batch = |at: i32| {
        let numbers = at * batch_rows..(at + 1) * batch_rows;
        let teams = numbers.clone().map(|n| if n % 2 == 0 { "even" } else { "odd" });
        let teams: ArrayRef = Arc::new(StringArray::from_iter_values(teams));
        let numbers: ArrayRef = Arc::new(Int32Array::from_iter_values(numbers));
        RecordBatch::try_from_iter([("n", numbers), ("team", teams)]).unwrap()
    };
    let schema = batch(0).schema();
    let partitions = [0..batches, batches..2 * batches].map(|all| all.map(batch).collect());
    let columns = columns_of(schema.fields()).unwrap();
    let table: Arc<dyn TableProvider> =
        Arc::new(MemTable::try_new(schema, partitions.into()).unwrap());
    let provider = Box::new(move |_: &[String]| table.clone());
    let part = TablePart { columns, provider, late_columns: LateColumns::AsStored };
    let mut names = ResolvedNames::default();
    names.insert(TableName { database: None, name: "t".into() }, Ok(Readable::Table(vec![part])));
    names
}

fn on_two_cores(runtime: RuntimeEnvBuilder) -> SessionState {
    let mut config = SessionConfig::new().with_target_partitions(2);
    config.options_mut().execution.sort_spill_reservation_bytes = 64 << 10;
    SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime.build_arc().unwrap())
        .build()
}

/// The rows, with spaces between their values.
async fn run(query: &str, names: &ResolvedNames, state: &SessionState) -> Result<Vec<String>> {
    let environment = Environment { database: "default".into(), now: 0, zone: "UTC".into() };
    let options = Options { environment, nulls_last: true, group_by_position: false };
    let relation = plan::plan(&parse_query(query)?, &options, names)?.rows;
    let values = relation.values();
    let plan = state.create_physical_plan(&relation.finish(values, 0)?).await.lift()?;
    let plan = with_counted_windows(plan, Pace::Quick).lift()?;
    let mut rows = Vec::new();
    for batch in collect(plan, state.task_ctx()).await.lift()? {
        for row in to_text(&batch)? {
            rows.push(row.into_iter().flatten().collect::<Vec<_>>().join(" "));
        }
    }
    Ok(rows)
}

#[tokio::test]
async fn a_query_runs_on_any_provider() {
    let names = table_in_memory(1, 3);
    let state = on_two_cores(RuntimeEnvBuilder::new());
    for (query, answer) in [
        ("SELECT * FROM t WHERE team LIKE 'o%' ORDER BY n LIMIT 2", ["1 odd", "3 odd"]),
        ("SELECT upper(team), sum(n) FROM t GROUP BY team ORDER BY 1", ["EVEN 6", "ODD 9"]),
        ("SELECT a.n, b.team FROM t a JOIN t b ON a.n = b.n + 4 ORDER BY 1", ["4 even", "5 odd"]),
        (
            "SELECT n FROM t a
             WHERE NOT EXISTS (SELECT 1 FROM t b WHERE b.team = a.team AND b.n > a.n) ORDER BY n",
            ["4", "5"],
        ),
    ] {
        assert_eq!(run(query, &names, &state).await.unwrap(), answer, "{query}");
    }
}

/// Notes each operator that it knows by its name.
#[derive(Debug, Default)]
struct NotingPool {
    pool: UnboundedMemoryPool,
    operators: Mutex<Vec<Operator>>,
}

impl fmt::Display for NotingPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for NotingPool {
    fn name(&self) -> &str {
        "noting"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.operators.lock().unwrap().extend(Operator::of(consumer));
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> DataFusionResult<()> {
        self.pool.try_grow(reservation, bytes)
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }
}

#[tokio::test]
async fn every_operator_that_is_owed_memory_is_known_in_a_real_plan() {
    let pool = Arc::new(NotingPool::default());
    let state = on_two_cores(RuntimeEnvBuilder::new().with_memory_pool(pool.clone()));
    let query = "SELECT n, count(*) OVER (PARTITION BY team) FROM t ORDER BY n";
    run(query, &table_in_memory(4, 8192), &state).await.unwrap();
    let seen = pool.operators.lock().unwrap();
    for operator in Operator::ALL {
        assert!(seen.contains(&operator), "{operator:?} has another name now");
    }
}

#[tokio::test]
async fn the_limit_on_spilling_is_known_when_a_real_sort_reaches_it() {
    let runtime =
        RuntimeEnvBuilder::new().with_memory_limit(4 << 20, 1.0).with_max_temp_directory_size(1024);
    let names = table_in_memory(40, 8192);
    let sorted = run("SELECT * FROM t ORDER BY n DESC", &names, &on_two_cores(runtime)).await;
    let Err(error) = sorted else { panic!("the sort never spilled") };
    assert!(error.kind == Kind::LimitExceeded && error.message.contains("spill over"), "{error:?}");
}
