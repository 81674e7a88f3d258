//! The source, sink and aggregation that several workloads use.

use std::hash::Hash;

use ahash::{AHashMap, RandomState};
use peers::Sum;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::{ParallelizationContract, Pipeline};
use timely::dataflow::operators::Operator;
use timely::dataflow::operators::vec::Input;
use timely::dataflow::operators::vec::input::Handle;
use timely::worker::Worker;

pub type Stream<'s, D> = StreamVec<'s, u64, D>;
pub type Batches<D> = CapacityContainerBuilder<Vec<D>>;

pub const HASHER: RandomState = RandomState::with_seeds(1, 2, 3, 4);

/// Records fed between two steps of the worker; Timely has no backpressure of its own.
pub const STEP: usize = 4096;

/// Builds a dataflow with one input, and sends it `records`.
pub fn feed<D: Clone + 'static>(
    worker: &mut Worker,
    records: impl Iterator<Item = D>,
    build: impl FnOnce(Stream<D>),
) {
    let input = with_input(worker, build);
    send_all(worker, input, records);
}

/// Builds a dataflow with one input.
pub fn with_input<D: Clone + 'static>(
    worker: &mut Worker,
    build: impl FnOnce(Stream<D>),
) -> Handle<u64, D> {
    worker.dataflow(|scope| {
        let (input, stream) = scope.new_input();
        build(stream);
        input
    })
}

/// Sends `records` to an input, and closes it.
pub fn send_all<D: Clone + 'static>(
    worker: &mut Worker,
    mut input: Handle<u64, D>,
    records: impl Iterator<Item = D>,
) {
    for (i, record) in records.enumerate() {
        input.send(record);
        if i % STEP == 0 {
            worker.step();
        }
    }
}

pub fn sum<D: 'static>(stream: Stream<D>, value: impl Fn(&D) -> u64 + 'static) {
    let mut sum = Sum::default();
    stream.sink(Pipeline, "sum", move |(input, _)| {
        input.for_each(|_, batch| batch.iter().for_each(|x| sum.add(value(x))));
    });
}

/// The sum of each key's values that reach this worker, once the input has ended.
pub fn totals<K, P>(pairs: Stream<(K, u64)>, pact: P) -> Stream<(K, u64)>
where
    K: Clone + Hash + Eq + 'static,
    P: ParallelizationContract<u64, Vec<(K, u64)>>,
{
    pairs.unary_frontier::<Batches<_>, _, _, _>(pact, "totals", |capability, _| {
        let mut capability = Some(capability);
        let mut sums = AHashMap::<K, u64>::new();
        move |(input, frontier), output| {
            input.for_each(|_, batch| {
                batch.drain(..).for_each(|(key, n)| *sums.entry(key).or_default() += n);
            });
            if let Some(time) = capability.take_if(|_| frontier.is_empty()) {
                output.session(&time).give_iterator(sums.drain());
            }
        }
    })
}
