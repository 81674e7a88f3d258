//! Builds a batch job from its description in the vocabulary of `README-routing.md`.

use std::collections::HashMap;

use nutkin::{BatchEnvironment, DataSet, Hint, KeySelector, KeyedSet, NamedKey};
use serde::Deserialize;

type Row = [i64; 3];
type Set = DataSet<Row>;

#[derive(Debug, Deserialize)]
pub struct Program {
    parallelism: usize,
    steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
struct Step {
    id: String,
    op: Op,
    #[serde(default)]
    inputs: Vec<String>,
    parallelism: Option<usize>,
    #[serde(default)]
    options: Options,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Op {
    Source,
    FromElements,
    Sink,
    Map,
    FlatMap,
    Filter,
    Cross,
    Union,
    Sum,
    Reduce,
    GroupReduce,
    Distinct,
    Join,
    JoinWithTiny,
    JoinWithHuge,
    LeftOuterJoin,
    CoGroup,
    PartitionByHash,
    PartitionByRange,
    SortPartition,
    Iterate,
    CloseIterate,
    IterateDelta,
    Workset,
    SolutionSet,
    CloseDelta,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    bytes: Option<u64>,
    records: Option<u64>,
    keys: Vec<usize>,
    right_keys: Option<Vec<usize>>,
    field: usize,
    sort_field: usize,
    descending: bool,
    max_iterations: usize,
    forwarded: Vec<usize>,
}

/// A list of fields, and whether their order is reversed.
type Fields = (Vec<usize>, bool);

/// A named key for every list of fields. Flink sees field positions, and these stand for them.
fn keys() -> HashMap<Fields, NamedKey<Row, impl KeySelector<Row, Key = Vec<i64>>>> {
    let mut lists = vec![vec![]];
    for done in 0..10 {
        let list: Vec<usize> = lists[done].clone();
        lists.extend(
            (0..3)
                .filter(|field| !list.contains(field))
                .map(|field| [&list[..], &[field]].concat()),
        );
    }
    let mut keys = HashMap::new();
    for (list, descending) in
        lists.into_iter().flat_map(|list| [(list.clone(), false), (list, true)])
    {
        let (fields, sign) = (list.clone(), if descending { -1 } else { 1 });
        let name = format!("{list:?}").replace(['[', ']'], "");
        let mut key = NamedKey::new(&name, move |row: &Row| {
            Vec::from_iter(fields.iter().map(|&it| row[it] * sign))
        });
        for (_, coarser) in keys
            .iter()
            .filter(|((other, _), _): &(&Fields, _)| other.iter().all(|it| list.contains(it)))
        {
            key = key.refines(coarser);
        }
        keys.insert((list, descending), key);
    }
    keys
}

impl Program {
    pub fn build(&self, memory_budget: usize) -> BatchEnvironment {
        let env = BatchEnvironment::new()
            .with_parallelism(self.parallelism)
            .with_memory_budget(memory_budget);
        Builder { env: &env, keys: &keys(), sets: HashMap::new(), solution_ids: Vec::new() }
            .add(&self.steps, None);
        env
    }
}

struct Builder<'a, S> {
    env: &'a BatchEnvironment,
    keys: &'a HashMap<Fields, NamedKey<Row, S>>,
    sets: HashMap<&'a str, Set>,
    solution_ids: Vec<&'a str>,
}

type SolutionJoin<'a, S> = Option<&'a dyn Fn(KeyedSet<Row, S>) -> Set>;

impl<'a, S: KeySelector<Row, Key = Vec<i64>>> Builder<'a, S> {
    fn set(&self, id: &str) -> Set {
        self.sets[id].clone()
    }

    fn keyed(&self, id: &str, fields: &[usize]) -> KeyedSet<Row, S> {
        self.set(id).key_by_named(&self.keys[&(fields.to_vec(), false)])
    }

    fn add(&mut self, mut steps: &'a [Step], solution: SolutionJoin<S>) {
        while let [step, rest @ ..] = steps {
            steps = rest;
            match step.op {
                Op::Iterate | Op::IterateDelta => {
                    let is_end = |it: &Step| {
                        [Op::CloseIterate, Op::CloseDelta].contains(&it.op)
                            && it.inputs[0] == step.id
                    };
                    let (body, after) = rest
                        .split_at(rest.iter().position(is_end).expect("the iteration is closed"));
                    let result = self.iteration(step, body, &after[0]);
                    self.sets.insert(&after[0].id, result.name(&step.id));
                    steps = &after[1..];
                }
                Op::Workset => _ = self.sets.insert(&step.id, self.set(&step.inputs[0])),
                Op::SolutionSet => self.solution_ids.push(&step.id),
                Op::Union => {
                    let union = step.inputs.iter().map(|id| self.set(id)).reduce(Set::union);
                    self.sets.insert(&step.id, union.expect("a union has inputs"));
                }
                Op::Sink => {
                    let sink = self.set(&step.inputs[0]).for_each(drop).name(&step.id);
                    step.parallelism.map(|parallelism| sink.parallelism(parallelism));
                }
                _ => {
                    let set = self.configured(self.operator(step, solution), step);
                    self.sets.insert(&step.id, set);
                }
            }
        }
    }

    fn iteration(&mut self, start: &'a Step, body: &'a [Step], end: &Step) -> Set {
        let (initial, supersteps) = (&start.inputs[0], start.options.max_iterations);
        if start.op == Op::IterateDelta {
            let (solution, workset) =
                (self.keyed(initial, &start.options.keys), self.set(&start.inputs[1]));
            return solution.iterate_delta(workset, supersteps, |solution, workset| {
                self.sets.insert(&start.id, workset);
                self.add(body, Some(&|keyed| keyed.join_solution(solution, |row, _| Some(row))));
                (self.set(&end.inputs[1]), self.set(&end.inputs[2]))
            });
        }
        let initial = self.set(initial);
        let mut step = |current| {
            self.sets.insert(&start.id, current);
            self.add(body, None);
            (self.set(&end.inputs[1]), end.inputs.get(2).map(|criterion| self.set(criterion)))
        };
        match end.inputs.len() {
            2 => initial.iterate(supersteps, |current| step(current).0),
            _ => initial.iterate_while(supersteps, |current| {
                let (next, criterion) = step(current);
                (next, criterion.unwrap())
            }),
        }
    }

    /// Functions pass their first input through, so any field is truly forwarded.
    fn operator(&self, step: &Step, solution: SolutionJoin<S>) -> Set {
        let Options { keys, right_keys, field, sort_field, descending, .. } = &step.options;
        let (field, keys_of) = (*field, [keys, right_keys.as_ref().unwrap_or(keys)]);
        if let Some(side) =
            step.inputs.iter().position(|id| self.solution_ids.contains(&id.as_str()))
        {
            return solution.expect("it is in a delta iteration")(
                self.keyed(&step.inputs[1 - side], keys_of[1 - side]),
            );
        }
        let set = |side: usize| self.set(&step.inputs[side]);
        let keyed = |side: usize| self.keyed(&step.inputs[side], keys_of[side]);
        let rows = |first: usize| (first as i64..).take(3).map(|n| [n, n + 1, n + 2]);
        match step.op {
            Op::Source => self.env.from_parallel_iter(move |it| rows(3 * it.subtask_index())),
            // Its size is unknown to Flink, as an iterator's is here.
            Op::FromElements => self.env.from_iter(rows(0)),
            Op::Map => set(0).map(|row| row),
            Op::FlatMap => set(0).flat_map(|row| [row]),
            Op::Filter => set(0).filter(|_| true),
            Op::Cross => set(0).cross(set(1), |row, _| *row),
            Op::Sum => keyed(0).sum(move |row| &mut row[field]),
            Op::Reduce => keyed(0).reduce(|_, _| ()),
            Op::GroupReduce => {
                keyed(0).reduce_group(|_, mut rows, out| out.collect(rows.next().unwrap()))
            }
            Op::Distinct if keys.is_empty() => self.keyed(&step.inputs[0], &[0, 1, 2]).distinct(),
            Op::Distinct => keyed(0).distinct(),
            Op::Join => keyed(0).join(keyed(1), |row, _| *row),
            Op::JoinWithTiny => keyed(0).join(keyed(1), |row, _| *row).hint(Hint::BroadcastSecond),
            Op::JoinWithHuge => keyed(0).join(keyed(1), |row, _| *row).hint(Hint::BroadcastFirst),
            Op::LeftOuterJoin => keyed(0).left_outer_join(keyed(1), |row, _| *row),
            Op::CoGroup => {
                keyed(0).co_group(keyed(1), |_, rows, _, out| rows.for_each(|row| out.collect(row)))
            }
            Op::PartitionByHash => keyed(0).partition_by_hash(),
            Op::PartitionByRange => keyed(0).partition_by_range(),
            Op::SortPartition => {
                set(0).key_by_named(&self.keys[&(vec![*sort_field], *descending)]).sort_partition()
            }
            op => panic!("{op:?} is out of place"),
        }
    }

    fn configured(&self, mut set: Set, step: &Step) -> Set {
        let options = &step.options;
        set = step.parallelism.into_iter().fold(set.name(&step.id), Set::parallelism);
        set = options.bytes.into_iter().fold(set, Set::estimated_bytes);
        set = options.records.into_iter().fold(set, Set::estimated_records);
        // What Flink knows without being told: a distinct changes no field, and a reduce not its key.
        let is_kept = |field: &usize| match step.op {
            Op::Distinct => true,
            Op::Sum => *field != options.field,
            _ => {
                options.forwarded.contains(field)
                    || step.op == Op::Reduce && options.keys.contains(field)
            }
        };
        let kept = self.keys.iter().filter(|((fields, _), _)| fields.iter().all(is_kept));
        kept.fold(set, |set, (_, key)| set.forwards(key, key))
    }
}
