//! `[mapreduce]` in `howdah.toml`.

use std::{num::NonZero, time::Duration};

use bytesize::ByteSize;
use howdah_common::{Error, Result};
use serde::{Deserialize, Deserializer, de};

const LEAST_MEMORY_EACH: ByteSize = ByteSize::mib(16);
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(3600);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MapReduceSettings {
    /// How many tasks run at once. The default is one for each core.
    pub workers: Option<usize>,
    /// For the buffers of all the workers in one process. Mappers and reducers are not counted.
    pub memory: ByteSize,
    /// How long a worker may be silent before its task is offered again.
    #[serde(deserialize_with = "lease")]
    pub lease: Duration,
    /// The most that one of a job's archives may unpack to.
    pub max_archive: ByteSize,
}

impl Default for MapReduceSettings {
    fn default() -> Self {
        Self {
            workers: None,
            memory: ByteSize::mib(512),
            lease: Duration::from_secs(10),
            max_archive: ByteSize::gib(16),
        }
    }
}

impl MapReduceSettings {
    pub(crate) fn worker_count(&self) -> usize {
        self.workers.unwrap_or_else(|| {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            cores.min((self.memory.as_u64() / LEAST_MEMORY_EACH.as_u64()) as usize).max(1)
        })
    }

    pub(crate) fn memory_for_each(&self) -> Result<usize> {
        let memory = self.memory;
        let workers = self.worker_count().max(1);
        let each = memory.as_u64() / workers as u64;
        if each < LEAST_MEMORY_EACH.as_u64() {
            let message =
                format!("{memory} of MapReduce memory is too little for {workers} workers");
            return Err(Error::invalid(message).hint(format!(
                "each needs {LEAST_MEMORY_EACH}; raise `memory` under `[mapreduce]`"
            )));
        }
        Ok(each as usize)
    }
}

fn lease<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let lease = humantime::parse_duration(&String::deserialize(deserializer)?).ok();
    let lease = lease.filter(|lease| LEASES.contains(lease));
    lease.ok_or_else(|| de::Error::custom("a lease is from \"100ms\" to \"1h\""))
}
