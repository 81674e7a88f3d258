//! How much each operator will emit. Sizes start at sources and hints, and the rest is rule of thumb.

use nutkin_plan::{Estimate, InputSide, JoinKind, OperatorId, Plan, Task};

/// The share of records that a filter keeps, and how many a flat map makes of one: Flink's guesses.
const FILTER_FACTOR: f64 = 0.5;
const FLAT_MAP_FACTOR: f64 = 5.0;

/// The heap memory that is assumed of a record that can own some.
const HEAP_BYTES: usize = 32;

/// Keeps products of guesses finite.
const MOST_RECORDS: f64 = 1e18;

pub(super) struct Estimates(Vec<Option<Estimate>>);

impl Estimates {
    pub(super) fn new(plan: &Plan, operators: &[OperatorId]) -> Self {
        let mut estimates = Self(vec![None; plan.operators().len()]);
        for &id in operators {
            estimates.0[id.0] = estimates.derive(plan, id);
        }
        estimates
    }

    pub(super) fn output(&self, id: OperatorId) -> Option<Estimate> {
        self.0[id.0]
    }

    /// All that an operator reads on one side, if all of it is known.
    pub(super) fn input(&self, plan: &Plan, id: OperatorId, side: InputSide) -> Option<Estimate> {
        let inputs = plan[id].inputs.iter().filter(|input| input.side == side);
        let sum = |a: Estimate, b: Estimate| Estimate {
            records: a.records + b.records,
            bytes: a.bytes + b.bytes,
        };
        inputs.map(|input| self.output(input.from)).reduce(|a, b| Some(sum(a?, b?)))?
    }

    fn derive(&self, plan: &Plan, id: OperatorId) -> Option<Estimate> {
        let operator = &plan[id];
        let records_on = |side| self.input(plan, id, side).map(|estimate| estimate.records);
        let both = || Some((records_on(InputSide::First)?, records_on(InputSide::Second)?));
        let guess = match operator.task {
            Task::Filter => records_on(InputSide::Only).map(|records| records * FILTER_FACTOR),
            Task::FlatMap => records_on(InputSide::Only).map(|records| records * FLAT_MAP_FACTOR),
            Task::Join(_, JoinKind::Cross) => both().map(|(first, second)| first * second),
            Task::Join(..) | Task::CoGroup(_) => both().map(|(first, second)| first.max(second)),
            Task::SolutionJoin(_) => records_on(InputSide::First),
            Task::BulkIteration { .. } | Task::DeltaIteration { .. } => operator
                .inputs
                .last()
                .and_then(|start| self.output(start.from))
                .map(|it| it.records),
            // Nothing is known of the number of keys, so a grouping is taken to keep every record.
            _ => records_on(InputSide::Only),
        };
        // An input of the same type tells more of a record's size than the type does.
        let alike =
            operator.inputs.iter().filter(|input| plan[input.from].record.id == operator.record.id);
        let known = alike.filter_map(|input| self.output(input.from)).find(|it| it.records > 0.0);
        let by_type =
            operator.record.size + if operator.record.owns_memory { HEAP_BYTES } else { 0 };
        let width = known.map_or(by_type.max(1) as f64, |it| it.bytes / it.records);

        let (hinted_records, hinted_bytes) =
            (operator.hints.records, operator.hints.bytes.map(|it| it as f64));
        let records =
            hinted_records.map(|it| it as f64).or(hinted_bytes.map(|it| it / width)).or(guess)?;
        let records = records.min(MOST_RECORDS);
        Some(Estimate { records, bytes: hinted_bytes.unwrap_or(records * width) })
    }
}
