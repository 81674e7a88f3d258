//! The source, sink and routing that several workloads use.

use peers::Sum;
use renoir::Stream;
use renoir::block::group_by_hash;
use renoir::operator::{ExchangeData, Operator};
use renoir::prelude::*;

/// The fastest of the sizes tried on the streaming workloads, 1,024 to 65,536.
pub fn batch_mode() -> BatchMode {
    BatchMode::fixed(16_384)
}

/// A parallel source of `0..count`.
pub fn indices(context: &StreamContext, count: u64) -> Stream<impl Operator<Out = u64> + use<>> {
    let share = move |me, replicas| count * me / replicas..count * (me + 1) / replicas;
    context.stream_par_iter(share).batch_mode(batch_mode())
}

pub fn sum(stream: Stream<impl Operator<Out = u64> + 'static>) {
    let mut sum = Sum::default();
    stream.for_each(move |x| sum.add(x));
}

/// Sends each record to the replica that `pick` names.
pub fn route<T: ExchangeData>(
    stream: Stream<impl Operator<Out = T> + 'static>,
    replicas: u64,
    pick: impl Fn(&T) -> u64 + Clone + Send + 'static,
) -> Stream<impl Operator<Out = T>> {
    // `repartition_by` hashes what it is given, so give it a number that hashes to the replica.
    let token = |replica| (0u64..).find(|token| group_by_hash(token) % replicas == replica);
    let tokens: Vec<u64> = (0..replicas).filter_map(token).collect();
    stream.repartition_by(Replication::Unlimited, move |record| tokens[pick(record) as usize])
}
