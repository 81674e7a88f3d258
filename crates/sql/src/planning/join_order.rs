//! Orders the inner joins of a batch job so that few rows pass between them.

use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{JoinType, NullEquality};
use datafusion_expr::utils::conjunction;
use datafusion_expr::{Expr, Join, JoinConstraint, LogicalPlan, LogicalPlanBuilder};

use super::estimates::{Estimates, Size};
use crate::error::Result;

/// All orders are tried, so more tables are joined as they are written.
const MAX_TABLES: usize = 10;

/// The estimates are rough, so the written order stands unless it is this much worse than the best.
const LEAST_GAIN: f64 = 2.0;

/// A bit for each table.
type Tables = usize;

/// Joins next to each other.
#[derive(Default)]
struct Graph<'a> {
    tables: Vec<&'a LogicalPlan>,
    /// The tables under each join as it is written.
    written: Vec<Tables>,
    /// Keys that must all be equal, each with its table.
    classes: Vec<Vec<(Tables, &'a Expr)>>,
    filters: Vec<Expr>,
}

fn inner_join(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Join(join) => Some(join).filter(|it| {
            it.join_type == JoinType::Inner && it.null_equality == NullEquality::NullEqualsNothing
        }),
        LogicalPlan::Projection(it) if it.expr.iter().all(|it| it.try_as_col().is_some()) => {
            inner_join(&it.input)
        }
        _ => None,
    }
}

pub(super) fn reorder(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    plan.transform_down(|plan| {
        let mut graph = Graph::default();
        // It fails if columns that the joins have kept apart have one name.
        let better = graph.add(&plan).and_then(|_| graph.better(&plan));
        let Some(better) = better else { return Ok(Transformed::no(plan)) };
        Ok(Transformed::new(better, true, TreeNodeRecursion::Jump))
    })
}

impl<'a> Graph<'a> {
    fn add(&mut self, plan: &'a LogicalPlan) -> Option<Tables> {
        let Some(join) = inner_join(plan) else {
            self.tables.push(plan);
            return (self.tables.len() <= MAX_TABLES).then(|| 1 << (self.tables.len() - 1));
        };
        let sides = [self.add(&join.left)?, self.add(&join.right)?];
        self.written.push(sides[0] | sides[1]);
        self.filters.extend(join.filter.clone());
        for (left, right) in &join.on {
            let mut class = vec![self.key(left, sides[0])?, self.key(right, sides[1])?];
            let pair = class.clone();
            for known in self.classes.extract_if(.., |it| pair.iter().any(|key| it.contains(key))) {
                class.extend(known.into_iter().filter(|it| !pair.contains(it)));
            }
            self.classes.push(class);
        }
        Some(sides[0] | sides[1])
    }

    /// With the one table among these that has its columns.
    fn key(&self, key: &'a Expr, among: Tables) -> Option<(Tables, &'a Expr)> {
        let has_columns = |&nth: &usize| {
            among >> nth & 1 == 1
                && key.column_refs().iter().all(|it| self.tables[nth].schema().has_column(it))
        };
        (0..self.tables.len()).find(has_columns).map(|nth| (1 << nth, key))
    }

    /// The rows of the join of some tables. A key is taken to have a value for each row of its smallest table.
    fn rows(&self, tables: Tables, sizes: &[Size]) -> f64 {
        let pairs: f64 =
            (0..sizes.len()).filter(|it| tables >> it & 1 == 1).map(|it| sizes[it].rows).product();
        let matches = self.classes.iter().fold(pairs, |rows, class| {
            let values = class
                .iter()
                .map(|it| sizes[it.0.ilog2() as usize].unfiltered)
                .fold(f64::MAX, f64::min);
            let joined = class.iter().fold(0, |all, it| all | it.0) & tables;
            rows / values.powi(joined.count_ones().saturating_sub(1) as i32)
        });
        matches.max(1.0)
    }

    fn are_linked(&self, sides: [Tables; 2]) -> bool {
        self.classes
            .iter()
            .any(|class| sides.iter().all(|side| class.iter().any(|it| it.0 & side != 0)))
    }

    fn better(&self, plan: &LogicalPlan) -> Option<LogicalPlan> {
        let (all, mut estimates) =
            (*self.written[1.min(self.written.len())..].last()?, Estimates::default());
        let sizes = self.tables.iter().map(|it| estimates.of(it)).collect::<Option<Vec<_>>>()?;
        let between = |tables: Tables| if tables == all { 0.0 } else { self.rows(tables, &sizes) };
        // For each set of tables, the fewest rows that pass between its joins, and the left side of the last.
        let mut best = vec![(0f64, 0); all + 1];
        for tables in (1..=all).filter(|it| !it.is_power_of_two()) {
            let parts = std::iter::successors(Some(tables), |it| {
                Some((it - 1) & tables).filter(|it| *it > 0)
            });
            let splits = parts.filter(|&left| self.are_linked([left, tables ^ left]));
            let cheapest = splits
                .map(|left| (best[left].0 + best[tables ^ left].0, left))
                .min_by(|a, b| a.0.total_cmp(&b.0));
            best[tables] =
                cheapest.map_or((f64::INFINITY, 0), |(rows, left)| (rows + between(tables), left));
        }
        if self.written.iter().map(|&it| between(it)).sum::<f64>() <= LEAST_GAIN * best[all].0 {
            return None;
        }
        let joined = LogicalPlanBuilder::from(self.join(all, &best).ok()?);
        let filtered = conjunction(self.filters.clone())
            .into_iter()
            .try_fold(joined, LogicalPlanBuilder::filter);
        let columns = plan.schema().columns().into_iter().map(Expr::Column);
        filtered.and_then(|it| it.project(columns)?.build()).ok()
    }

    fn join(&self, tables: Tables, best: &[(f64, Tables)]) -> Result<LogicalPlan> {
        if tables.is_power_of_two() {
            return Ok(reorder(self.tables[tables.ilog2() as usize].clone())?.data);
        }
        let (sides, mut on) = ([best[tables].1, tables ^ best[tables].1], Vec::new());
        for class in &self.classes {
            let [left, right] = sides.map(|side| {
                let keys = Vec::from_iter(class.iter().filter(|it| it.0 & side != 0));
                // Keys of several tables have been made equal by their join.
                let count = if keys.iter().all(|it| it.0 == keys[0].0) { keys.len() } else { 1 };
                keys.into_iter().take(count).map(|it| it.1.clone())
            });
            on.extend(itertools::iproduct!(left, right));
        }
        let [left, right] = sides.map(|it| self.join(it, best));
        let (inner, unequal) = (JoinType::Inner, NullEquality::NullEqualsNothing);
        Join::try_new(
            left?.into(),
            right?.into(),
            on,
            None,
            inner,
            JoinConstraint::On,
            unequal,
            false,
        )
        .map(LogicalPlan::Join)
    }
}
