//! Tries inputs until one ends the process.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::Path,
    thread,
    time::Instant,
};

use rustix::{
    process::{Resource, Rlimit, getrlimit, setrlimit},
    time::{ClockId, clock_gettime},
};

use crate::{
    environment::{FINISHED, FuzzSettings},
    mutate::Mutator,
    target::FuzzTarget,
};

/// What one repeat may add to a sample: enough for quadratic time to show.
const GROWTH_BYTES: usize = 256 << 10;
const SHORT_RUN_GROWTH_BYTES: usize = 2 << 10;
const MEMORY_BYTES: u64 = 2 << 30;

pub fn run(
    target: &FuzzTarget,
    settings: &FuzzSettings,
    save_to: &Path,
    mut check: impl FnMut(&[u8]) + Send,
) -> io::Result<()> {
    limit(Resource::Core, 0)?;
    limit(Resource::Data, MEMORY_BYTES)?;
    let saved = File::create(save_to)?;
    let try_all = || {
        let mut count = 0;
        for input in inputs(target, settings)? {
            saved.write_all_at(&input, 0)?;
            saved.set_len(input.len() as u64)?;
            // CPU time, so that a busy machine causes no finding. The limit is in whole seconds.
            let used = clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs();
            limit(Resource::Cpu, used + 1 + target.cpu_seconds)?;
            check(&input);
            count += 1;
        }
        println!("\n{FINISHED} {count} inputs");
        Ok(())
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(target.stack_bytes);
        let outcome = worker.spawn_scoped(scope, try_all)?.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn inputs<'a>(
    target: &'a FuzzTarget,
    settings: &FuzzSettings,
) -> io::Result<Box<dyn Iterator<Item = Vec<u8>> + 'a>> {
    if let Some(file) = &settings.replay {
        return Ok(Box::new([fs::read(file)?].into_iter()));
    }
    let mutants = |most_bytes| Mutator::new(target, settings.seed, most_bytes);
    Ok(match settings.time_box {
        Some(time_box) => {
            let end = Instant::now() + time_box;
            Box::new(mutants(GROWTH_BYTES).take_while(move |_| Instant::now() < end))
        }
        None => Box::new(mutants(SHORT_RUN_GROWTH_BYTES).take(target.cases)),
    })
}

fn limit(resource: Resource, most: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    let current = Some(most.min(maximum.unwrap_or(most)));
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}
