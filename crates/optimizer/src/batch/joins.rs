//! Joins, crosses and co-groups. One input is built into a table or sorted, and then the other is
//! matched with it.

use nutkin_plan::InputSide::{self, First, Second};
use nutkin_plan::{
    Estimate, Hint, JoinKind, OperatorId, PlanError, PlanKey, Role, StreamNode, Task,
};

use super::builder::{
    Arrival, Builder, Compiled, Explain, Feed, Output, gathering, noting_reuse, one_subtask,
};
use super::layout::Layout;

/// The costs per byte of sending a record to another thread, of putting it in a table, of looking it
/// up, and of sorting it through the disk. `benches/batch.rs` shows where the choices cross.
const SHIP: f64 = 1.0;
const BUILD: f64 = 16.0;
const PROBE: f64 = 4.0;
const SPILL: f64 = 40.0;

#[derive(Clone, Copy, PartialEq)]
struct Strategy {
    built: InputSide,
    /// One table for all subtasks, built by one thread. Otherwise both inputs are partitioned.
    is_shared: bool,
    sorts: bool,
}

impl Strategy {
    const fn hash(built: InputSide, is_shared: bool) -> Self {
        Self { built, is_shared, sorts: false }
    }

    const SORT_MERGE: Self = Self { built: Second, is_shared: false, sorts: true };

    fn probed(self) -> InputSide {
        if self.built == First { Second } else { First }
    }

    fn name(self) -> String {
        let built = if self.built == First { "first" } else { "second" };
        match (self.sorts, self.is_shared) {
            (true, _) => "Repartition Sort Merge".to_owned(),
            (false, true) => format!("Broadcast Hash (build: {built})"),
            (false, false) => format!("Repartition Hash (build: {built})"),
        }
    }

    /// Why a join of this kind cannot use it.
    fn obstacle(self, kind: JoinKind, subtasks: usize) -> Option<&'static str> {
        if self.is_shared && kind.keeps_unmatched(self.built) {
            Some("no subtask could know that a shared record has no partner in any other")
        } else {
            (!self.is_shared && kind == JoinKind::Cross && subtasks > 1)
                .then_some("a cross has no key to partition by")
        }
    }
}

impl Builder<'_> {
    pub(super) fn join(&mut self, id: OperatorId, kind: JoinKind) -> Compiled {
        let node = self.main_node(id)?;
        let (strategy, reason) = match self.plan[id].hints.strategy {
            Some(hint) => (hinted(hint, kind, &node)?, "the hint demands it".to_owned()),
            None => self.cheapest(&node, kind)?,
        };
        self.build_and_probe(node.driver(strategy.name()).because(reason), strategy)
    }

    pub(super) fn co_group(&mut self, id: OperatorId) -> Compiled {
        self.build_and_probe(self.main_node(id)?.driver("Co-Group"), Strategy::SORT_MERGE)
    }

    fn cheapest(&self, node: &StreamNode, kind: JoinKind) -> Result<(Strategy, String), PlanError> {
        let id = node.operator;
        let [first, second] = [First, Second].map(|side| self.estimates.input(self.plan, id, side));
        let Some(sizes) = first.zip(second) else {
            let is_cross = kind == JoinKind::Cross;
            let (built, why) = match (self.is_dynamic(id, First), self.is_dynamic(id, Second)) {
                (true, false) => (Second, "the input that never changes is built, once"),
                _ if is_cross && first.is_none() => {
                    (Second, "the second input is taken to be the smaller")
                }
                _ => (First, "the first input is built"),
            };
            return Ok((
                Strategy::hash(built, is_cross),
                format!("the size of an input is unknown, so {why}"),
            ));
        };
        let hashing = [false, true]
            .into_iter()
            .flat_map(|shared| [First, Second].map(|it| Strategy::hash(it, shared)));
        let mut costs = Vec::new();
        for strategy in hashing.chain([Strategy::SORT_MERGE]) {
            if strategy.obstacle(kind, node.parallelism()).is_none() {
                costs.push((strategy, self.cost(node, strategy, sizes)?));
            }
        }
        // The sort is stable, so a tie goes to partitioning, and to building the first input.
        costs.sort_by(|a, b| a.1.total_cmp(&b.1));
        let ((best, least), (next, more)) = (costs[0], costs[1]);
        let ratio = more.max(1.0) / least.max(1.0);
        Ok((
            best,
            format!(
                "the inputs are {} and {}; {} would cost {ratio:.2} times as much",
                sizes.0,
                sizes.1,
                next.name()
            ),
        ))
    }

    /// The time of the whole join, in all supersteps, times its parallelism.
    fn cost(
        &self,
        node: &StreamNode,
        strategy: Strategy,
        sizes: (Estimate, Estimate),
    ) -> Result<f64, PlanError> {
        let (id, subtasks) = (node.operator, node.parallelism() as f64);
        let supersteps = self.iterations[id.0]
            .and_then(|end| self.plan[end].task.supersteps())
            .unwrap_or(1) as f64;
        let times = |side| if self.is_dynamic(id, side) { supersteps } else { 1.0 };
        let bytes = |side| if side == First { sizes.0.bytes } else { sizes.1.bytes };
        let (built, probed) = (strategy.built, strategy.probed());
        let (build, probe) = self.arrivals(node, strategy)?;
        let shipping = |side, arrival: &Arrival| {
            if arrival.stays() { 0.0 } else { times(side) * bytes(side) * SHIP }
        };

        // While one thread builds a shared table, all the others wait.
        let threads = if strategy.is_shared { subtasks } else { 1.0 };
        let matching = if strategy.sorts || bytes(built) > self.memory {
            let spill = if strategy.sorts { SPILL } else { SPILL + BUILD };
            times(built) * bytes(built) * threads * spill
                + supersteps * (bytes(probed) * SPILL + bytes(built) * threads * PROBE)
        } else {
            times(built) * bytes(built) * threads * BUILD + supersteps * bytes(probed) * PROBE
        };
        let loses_layout = self.could_spare_a_shuffle(id)
            && !self.is_wanted(id, &self.joined_layout(id, strategy, &build, &probe));
        let later_shuffle =
            self.estimates.output(id).filter(|_| loses_layout).map_or(0.0, |output| output.bytes);
        Ok(shipping(built, &build)
            + shipping(probed, &probe)
            + matching
            + supersteps * later_shuffle * SHIP)
    }

    /// Whether partitioning both inputs would spare a later operator its shuffle.
    fn could_spare_a_shuffle(&self, id: OperatorId) -> bool {
        let forwarded =
            |side| Layout::hashed_by(self.key(id, side)).forwarded(&self.plan[id], side);
        self.is_wanted(id, &forwarded(First).and(forwarded(Second)))
    }

    fn key(&self, id: OperatorId, side: InputSide) -> &PlanKey {
        self.plan[id].task.key(side).expect("a join has keys")
    }

    /// How the built and the probed input reach their nodes.
    fn arrivals(
        &self,
        node: &StreamNode,
        strategy: Strategy,
    ) -> Result<(Arrival, Arrival), PlanError> {
        let partitioned = |side| self.partitioned(node, side, self.key(node.operator, side), true);
        Ok(match strategy.is_shared {
            true => (
                self.arrival(node, strategy.built, gathering),
                self.as_written(node, strategy.probed())?,
            ),
            false => (partitioned(strategy.built), partitioned(strategy.probed())),
        })
    }

    /// No order is claimed, because a table that does not fit turns into a sort.
    fn joined_layout(
        &self,
        id: OperatorId,
        strategy: Strategy,
        build: &Arrival,
        probe: &Arrival,
    ) -> Layout {
        let operator = &self.plan[id];
        let probed = probe.layout.forwarded(operator, strategy.probed()).unsorted();
        if strategy.is_shared {
            return probed;
        }
        let built = build.layout.forwarded(operator, strategy.built).unsorted();
        // What is declared of one input says nothing of a record that came from the other alone.
        let emits_alone = |side| match operator.task {
            Task::Join(_, kind) => kind.keeps_unmatched(side),
            _ => true,
        };
        let both = probed.shared_with(&built);
        [(probed, strategy.built), (built, strategy.probed())]
            .into_iter()
            .filter(|&(_, other)| !emits_alone(other))
            .fold(both, |all, (layout, _)| all.and(layout))
    }

    fn build_and_probe(&mut self, node: StreamNode, strategy: Strategy) -> Compiled {
        let (id, Strategy { built, is_shared, sorts }) = (node.operator, strategy);
        let (build, mut probe) = self.arrivals(&node, strategy)?;
        let layout = self.joined_layout(id, strategy, &build, &probe);
        let (build_key, probe_key) = (self.key(id, built), self.key(id, strategy.probed()));

        let mut builder =
            self.helper(&node, Role::Build { side: built, sorts }, "Build").keyed(Some(build_key));
        let mut prober = StreamNode { role: Role::Probe { built }, ..node }.keyed(Some(probe_key));
        if is_shared {
            builder.key_groups = one_subtask();
        } else {
            (builder, prober) =
                (noting_reuse(builder, &build, build_key), noting_reuse(prober, &probe, probe_key));
        }
        if builder.in_loop.is_some() && !self.is_dynamic(id, built) {
            builder = StreamNode { in_loop: None, ..builder }
                .because("the input is the same in every superstep, so it is built once");
        }
        let builder = self.add(builder, build.feeds)?;
        probe.feeds.push(Feed::blocking(builder, built, is_shared));
        probe.feeds.sort_by_key(|feed| feed.side == Second);
        Ok(Output { node: self.add(prober, probe.feeds)?, layout })
    }
}

fn hinted(hint: Hint, kind: JoinKind, node: &StreamNode) -> Result<Strategy, PlanError> {
    let unfit = |why| PlanError::UnfitHint { operator: node.label.clone(), hint, why };
    let strategy = match hint {
        Hint::BroadcastFirst => Strategy::hash(First, true),
        Hint::BroadcastSecond => Strategy::hash(Second, true),
        Hint::RepartitionBuildFirst => Strategy::hash(First, false),
        Hint::RepartitionBuildSecond => Strategy::hash(Second, false),
        Hint::Sort => Strategy::SORT_MERGE,
        _ => return Err(unfit("that hint is for another kind of operator")),
    };
    strategy.obstacle(kind, node.parallelism()).map_or(Ok(strategy), |why| Err(unfit(why)))
}
