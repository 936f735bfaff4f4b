//! Shares that are even over the run, and uneven in each step, because the heavy part moves.
//!
//! A *batch* is what a thread launches between two waits. Only equal devices with processors of their
//! own are compared, since on shared cores chance alone makes one of them slower.

use super::*;
use crate::base::numbering::IdSet;

/// Fewer uneven batches than this may be chance.
const MIN_BATCHES: u64 = 8;

/// Some launches, and how long they ran in all.
#[derive(Default)]
struct Launches {
    ids: IdSet,
    total_ns: f64,
    /// How long they would have run with even shares.
    fair_ns: f64,
}

/// The uneven batches of one kernel.
#[derive(Default)]
struct UnevenBatches {
    count: u64,
    slowest: Launches,
    others: Launches,
}

#[derive(Default)]
pub(super) struct Shifting {
    open: BTreeMap<ThreadIndex, BTreeMap<LaunchGroup, Launches>>,
    uneven: BTreeMap<Arc<str>, UnevenBatches>,
}

impl Shifting {
    pub fn observe(&mut self, context: &Context) {
        let (run, catalog) = (context.run, context.catalog);
        let has_own_processors = |group: &LaunchGroup| !catalog.devices[group.1].shares_cores;
        let groups = run.operations.map(|own| context.group_of(own).filter(has_own_processors));
        for thread in catalog.threads.indexes() {
            let mut batch = self.open.remove(&thread).unwrap_or_default();
            for call in context.new_calls(thread).map(CallIndex::new) {
                if let Role::Enqueue(operation) = run.site(call).role
                    && let Some(group) = &groups[operation]
                    && let Some(command) = run.command_of(call)
                    && let Some(ran) = run.commands[command].span()
                {
                    let launches = batch.entry(group.clone()).or_default();
                    launches.ids.insert(run.id(command));
                    launches.total_ns += ran.duration_ns() as f64;
                }
                if run.blocks(call) {
                    self.close(catalog, std::mem::take(&mut batch));
                }
            }
            self.open.insert(thread, batch);
        }
    }

    fn close(&mut self, catalog: &Catalog, batch: BTreeMap<LaunchGroup, Launches>) {
        for (name, shares) in &batch.into_iter().chunk_by(|((name, _), _)| name.clone()) {
            let (devices, shares): (Vec<_>, Vec<_>) =
                shares.map(|((_, device), own)| (device, own)).unzip();
            let fair_ns = shares.iter().map(|own| own.total_ns).sum::<f64>() / shares.len() as f64;
            let slowest_ns = shares.iter().map(|own| own.total_ns).fold(0.0, f64::max);
            if slowest_ns <= fair_ns * TOLERANCE || !are_alike(catalog, devices.into_iter()) {
                continue;
            }
            let uneven = self.uneven.entry(name).or_default();
            uneven.count += 1;
            let longest_first =
                shares.into_iter().sorted_by(|a, b| b.total_ns.total_cmp(&a.total_ns));
            for (rank, share) in longest_first.enumerate() {
                let all = if rank == 0 { &mut uneven.slowest } else { &mut uneven.others };
                all.ids |= share.ids;
                all.total_ns += share.total_ns;
                all.fair_ns += fair_ns;
            }
        }
    }

    /// By kernel name.
    pub fn candidates(self, catalog: &Catalog) -> BTreeMap<Arc<str>, Candidate> {
        let often = self.uneven.into_iter().filter(|(_, own)| own.count >= MIN_BATCHES);
        often.map(|(name, own)| (name.clone(), candidate(catalog, &name, own))).collect()
    }
}

fn candidate(catalog: &Catalog, name: &str, uneven: UnevenBatches) -> Candidate {
    let UnevenBatches { count, slowest, others } = uneven;
    let message = format!(
        "In kernel {}, one device or another keeps the rest waiting {} times. It then \
         takes {} on average, where an even share would take {}.",
        catalog.kernel_name_label(name),
        units::count(count),
        units::duration(slowest.total_ns as i64 / count as i64),
        units::duration(slowest.fair_ns as i64 / count as i64),
    );
    Candidate::claiming(
        move |launches| {
            Description::new(Weight::BySaving, message.clone() + &launches.first_at(), EVEN_OUT)
        },
        move |context| {
            let run = context.run;
            let factors = [&slowest, &others].map(|own| own.fair_ns / own.total_ns.max(1.0));
            let [heavy, light] = [&slowest, &others].map(|own| context.commands_in(&own.ids));
            let all = heavy.iter().chain(light.iter()).filter(|&own| !context.is_claimed(own));
            Selection::cutting(all.collect(), move |command| {
                scaled_run(run, command, factors[usize::from(!heavy.has(command))])
            })
        },
    )
}
