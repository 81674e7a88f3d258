//! Runs a vertex program in a feedback loop, one timestamp a round.

use std::collections::BTreeMap;
use std::mem::take;

use peers::{Run, edge};
use timely::ExchangeData;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{ConnectLoop, Feedback, Operator};
use timely::worker::Worker;

use crate::common::{Batches, Stream, feed};
use crate::graph::{Layout, Program};

pub fn job<P: Program<Value: ExchangeData>>(run: &Run, worker: &mut Worker) {
    let (me, layout) = (worker.index() as u64, Layout::new::<P>(run));
    let edges = run.share(me).flat_map(|i| P::directed(edge(i, layout.vertices.into())));
    feed(worker, edges, |edges| {
        let (next_round, received) = edges.scope().feedback(1);
        rounds::<P>(edges, received, layout, me).connect_loop(next_round);
    });
}

/// The messages that the program sends in each round.
fn rounds<'s, P: Program<Value: ExchangeData>>(
    edges: Stream<'s, (u32, u32)>,
    received: Stream<'s, (u32, P::Value)>,
    layout: Layout,
    me: u64,
) -> Stream<'s, (u32, P::Value)> {
    let by_source = Exchange::new(move |edge: &(u32, u32)| layout.owner(edge.0));
    let by_target = Exchange::new(move |message: &(u32, P::Value)| layout.owner(message.0));
    edges.binary_frontier::<_, Batches<_>, _, _, _, _>(
        received,
        by_source,
        by_target,
        "rounds",
        |start, _| {
            let mut own_edges = Vec::new();
            let mut program = None;
            // Another worker can be a round ahead, so messages wait here with their round's capability.
            let mut pending = BTreeMap::from([(0, (start, Vec::new()))]);
            move |(edges, loading), (received, frontier), output| {
                edges.for_each(|_, batch| own_edges.append(batch));
                received.for_each(|time, batch| {
                    let time =
                        time.retain_least(output.output_index()).expect("a batch has a time");
                    pending.entry(*time).or_insert((time, Vec::new())).1.push(take(batch));
                });
                if !loading.is_empty() {
                    return;
                }
                while let Some(round) =
                    pending.first_entry().filter(|round| !frontier.less_equal(round.key()))
                {
                    let (time, batches) = round.remove();
                    let program =
                        program.get_or_insert_with(|| P::new(layout, me, &take(&mut own_edges)));
                    for (vertex, value) in batches.into_iter().flatten() {
                        program.receive(vertex, value);
                    }
                    let mut session = output.session(&time);
                    program.step(|vertex, value| session.give((vertex, value)));
                    if *time < P::LAST_FORCED_ROUND {
                        let next = *time + 1;
                        pending.entry(next).or_insert((time.delayed(&next), Vec::new()));
                    }
                }
                if let Some(program) = program.take_if(|_| frontier.is_empty()) {
                    program.finish();
                }
            }
        },
    )
}
