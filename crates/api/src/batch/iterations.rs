//! Loops inside one job.

use std::sync::Arc;

use nutkin_plan::InputSide::{First, Iteration, Only, Second};
use nutkin_plan::{Role, Task};
use nutkin_runtime::bounded::{ByRole, Feedback, Solution};
use nutkin_runtime::operators::Map;
use nutkin_runtime::{Blueprint, Partitioner};

use super::keys::routed;
use super::on_side;
use crate::draft::Edge;
use crate::{Data, DataSet, KeySelector, KeyedSet, OrderedKey, Record};

/// # Iterations
///
/// `step` is called once, to describe a superstep. It may use data sets from outside: they are computed
/// once, and a join builds its table of one once. Only the result can leave an iteration, and
/// iterations cannot be nested.
impl<T: Data> DataSet<T> {
    /// Applies `step` to this set `supersteps` times.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let power = env.from_elements([1]).iterate(10, |numbers| numbers.map(|n| n * 2));
    /// assert_eq!(power.execute_and_collect()?, [1024]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn iterate(self, supersteps: usize, step: impl FnOnce(Self) -> Self) -> Self {
        self.bulk::<()>(supersteps, |current| (step(current), None))
    }

    /// Like [`iterate`](Self::iterate), but `step` also gives a termination criterion: the iteration
    /// ends after a superstep in which that set is empty.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let power = env.from_elements([1]).iterate_while(100, |numbers| {
    ///     let doubled = numbers.map(|n| n * 2);
    ///     (doubled.clone(), doubled.filter(|&n| n < 100))
    /// });
    /// assert_eq!(power.execute_and_collect()?, [128]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn iterate_while<C: Record>(
        self,
        supersteps: usize,
        step: impl FnOnce(Self) -> (Self, DataSet<C>),
    ) -> Self {
        self.bulk(supersteps, |current| {
            let (next, criterion) = step(current);
            (next, Some(criterion))
        })
    }

    fn bulk<C: Record>(
        self,
        supersteps: usize,
        step: impl FnOnce(Self) -> (Self, Option<DataSet<C>>),
    ) -> Self {
        let (current, start, feedback) = self.head("Partial Solution");
        let (next, criterion) = step(current);
        let criterion =
            criterion.map_or_else(Vec::new, |criterion| on_side(criterion.edges, Second));
        let edges = [next.into_input(First), criterion, vec![start]].concat();
        let by_role: ByRole = Box::new(move |role| match role {
            Role::Store => feedback.store(),
            // Only the number of its records matters, which every operator counts.
            Role::Conclude => Blueprint::one_input(|| Map::new(Arc::new(drop::<C>))),
            _ => feedback.replay(),
        });
        Self::of("Bulk Iteration", Task::BulkIteration { supersteps }, edges, by_role)
    }

    /// What goes round, an edge by which the closing operator names it, and its store.
    fn head(self, name: &str) -> (Self, Edge, Feedback<T>) {
        let feedback = Feedback::default();
        let own = feedback.clone();
        let by_role: ByRole =
            Box::new(move |role| if role == Role::Store { own.store() } else { own.replay() });
        let mut current = Self::of(name, Task::IterationHead, self.into_input(Only), by_role);
        current.made_by = Some("iterate");
        let start = as_start(&current);
        (current, start, feedback)
    }
}

fn as_start<T>(set: &DataSet<T>) -> Edge {
    let mut edge = set.edges[0].clone();
    edge.input.side = Iteration;
    edge
}

/// The solution set of a delta iteration, which its step can look records up in with
/// [`join_solution`](KeyedSet::join_solution).
pub struct SolutionSet<T, S: KeySelector<T>> {
    solution: Arc<Solution<T, S>>,
    edge: Edge,
}

impl<T: Data, S: KeySelector<T, Key: OrderedKey>> KeyedSet<T, S> {
    /// A delta iteration, whose solution set starts as this set, with one record per key.
    ///
    /// `step` gives the delta, whose records replace or join those of the solution set from the next
    /// superstep on, and the next workset. The iteration ends when that is empty, or after `supersteps`,
    /// and emits the solution set, which stays in memory. If a delta has several records of one key,
    /// any of them wins.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// // The distance of each number from 0, in steps of 1 or 3.
    /// let start = env.from_elements([(0, 0)]);
    /// let distances = start.clone().key_by(|it| it.0).iterate_delta(start, 100, |known, frontier| {
    ///     let new = frontier
    ///         .flat_map(|(n, steps)| [(n + 1, steps + 1), (n + 3, steps + 1)])
    ///         .filter(|it| it.0 <= 4)
    ///         .key_by(|it| it.0)
    ///         .join_solution(known, |reached, old| old.is_none().then_some(reached));
    ///     (new.clone(), new)
    /// });
    /// let sorted = distances.key_by(|it| it.0).sort().execute_and_collect()?;
    /// assert_eq!(sorted, [(0, 0), (1, 1), (2, 2), (3, 1), (4, 2)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn iterate_delta<W: Data>(
        self,
        workset: DataSet<W>,
        supersteps: usize,
        step: impl FnOnce(&SolutionSet<T, S>, DataSet<W>) -> (DataSet<T>, DataSet<W>),
    ) -> DataSet<T> {
        let (key, identity) = (Arc::clone(&self.key), self.identity.clone());
        let solution = Solution::new(Arc::clone(&key));
        let initial = DataSet::<T>::of(
            "Solution Set",
            Task::SolutionSet(identity.clone()),
            self.into_input(Only),
            solution.update(),
        );
        let solution_set = SolutionSet { solution, edge: as_start(&initial) };
        let (workset, start, feedback) = workset.head("Workset");

        let (delta, next) = step(&solution_set, workset);
        let SolutionSet { solution, edge } = solution_set;
        let delta = routed(delta.into_input(Second), &Partitioner::hash(key));
        let edges = [next.into_input(First), delta, vec![start, edge]].concat();
        let by_role: ByRole = Box::new(move |role| match role {
            Role::Store => feedback.store(),
            Role::Conclude => solution.update(),
            _ => solution.result(),
        });
        DataSet::of(
            "Delta Iteration",
            Task::DeltaIteration { supersteps, key: identity },
            edges,
            by_role,
        )
    }

    /// Emits the items that `look` gives for each record, with the record of its key in the solution set
    /// if there is one. [`iterate_delta`](Self::iterate_delta) has an example.
    pub fn join_solution<V: Data, U: Record, I: IntoIterator<Item = U>>(
        self,
        solution: &SolutionSet<V, impl KeySelector<V, Key = S::Key>>,
        look: impl Fn(T, Option<&V>) -> I + Send + Sync + 'static,
    ) -> DataSet<U> {
        let blueprint = solution.solution.join(Arc::clone(&self.key), look);
        let (task, mut edge) = (Task::SolutionJoin(self.identity.clone()), solution.edge.clone());
        edge.input.side = Second;
        DataSet::of("Solution Join", task, [self.into_input(First), vec![edge]].concat(), blueprint)
    }
}
