//! Runs a vertex program inside `iterate`, one iteration a round.

use std::fmt::{self, Display};

use peers::{Run, edge};
use renoir::ExecutionMetadata;
use renoir::block::structure::{BlockStructure, OperatorStructure};
use renoir::operator::{ExchangeData, Operator, StreamElement};
use renoir::prelude::*;

use crate::common::{indices, route};
use crate::graph::{Layout, Program};

/// A loop carries one type, so the edges enter it as messages whose value is their target.
pub trait Value: ExchangeData + From<u32> + TryInto<u32, Error: fmt::Debug> {}
impl<T: ExchangeData + From<u32> + TryInto<u32, Error: fmt::Debug>> Value for T {}

pub fn build<P: Program<Value: Value>>(context: &StreamContext, run: &Run) {
    let (layout, replicas) = (Layout::new::<P>(run), run.parallelism);
    let edges = indices(context, run.records())
        .flat_map(move |i| P::directed(edge(i, layout.vertices.into())))
        .map(|(source, target)| (source, P::Value::from(target)));
    let (state, messages) = edges.iterate(
        usize::MAX,
        (0, false),
        move |messages, _| {
            let routed = route(messages, replicas, move |message| layout.owner(message.0));
            routed.add_operator(|input| Rounds::<P, _> {
                input,
                layout,
                me: 0,
                program: None,
                outbox: None,
            })
        },
        |sent: &mut bool, _| *sent = true,
        |(_, any_sent), sent| *any_sent |= sent,
        |(round, any_sent): &mut (u64, bool)| {
            *round += 1;
            std::mem::take(any_sent) || *round <= P::LAST_FORCED_ROUND
        },
    );
    state.for_each(drop);
    messages.for_each(drop);
}

/// Takes in a whole round's messages, then gives out those of the next.
#[derive(Clone)]
struct Rounds<P: Program, Input> {
    input: Input,
    layout: Layout,
    me: u64,
    /// `None` until the edges have arrived.
    program: Option<P>,
    /// `Some` while a round's messages are going out.
    outbox: Option<std::vec::IntoIter<(u32, P::Value)>>,
}

impl<P: Program<Value: Value>, Input: Operator<Out = (u32, P::Value)>> Rounds<P, Input> {
    /// Runs one round and returns what it sends, or `None` if the loop has ended.
    fn round(&mut self) -> Option<Vec<(u32, P::Value)>> {
        let mut edges = Vec::new();
        loop {
            match (self.input.next(), &mut self.program) {
                (StreamElement::Item((vertex, value)), Some(program)) => {
                    program.receive(vertex, value)
                }
                (StreamElement::Item((source, target)), None) => {
                    edges.push((source, target.try_into().expect("a vertex id")));
                }
                (StreamElement::FlushAndRestart, _) => break,
                (StreamElement::Terminate, _) => return None,
                _ => {}
            }
        }
        let program = self.program.get_or_insert_with(|| P::new(self.layout, self.me, &edges));
        let mut sent = Vec::new();
        program.step(|vertex, value| sent.push((vertex, value)));
        Some(sent)
    }
}

impl<P: Program<Value: Value>, Input: Operator<Out = (u32, P::Value)>> Operator
    for Rounds<P, Input>
{
    type Out = Input::Out;

    fn setup(&mut self, metadata: &mut ExecutionMetadata) {
        self.me = metadata.global_id;
        self.input.setup(metadata);
    }

    fn next(&mut self) -> StreamElement<Self::Out> {
        if self.outbox.is_none() {
            self.outbox = self.round().map(Vec::into_iter);
        }
        match self.outbox.as_mut().map(Iterator::next) {
            Some(Some(message)) => StreamElement::Item(message),
            Some(None) => {
                self.outbox = None;
                StreamElement::FlushAndRestart
            }
            None => {
                self.program.take().into_iter().for_each(P::finish);
                StreamElement::Terminate
            }
        }
    }

    fn structure(&self) -> BlockStructure {
        self.input.structure().add_operator(OperatorStructure::new::<Self::Out, _>("Rounds"))
    }
}

impl<P: Program, Input: Display> Display for Rounds<P, Input> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> Rounds", self.input)
    }
}
