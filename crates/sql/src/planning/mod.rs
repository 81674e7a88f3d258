//! From a parsed query to an optimised logical plan, by DataFusion.

mod aggregates;
mod estimates;
mod extend;
mod join_order;
mod relations;
mod rewrites;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

pub(crate) use aggregates::{AGGREGATES, WINDOW_FUNCTIONS};
use arrow::datatypes::{DataType, Field};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Column, DFSchema, TableReference};
use datafusion_expr::planner::{
    ContextProvider, ExprPlanner, PlannerResult, RawScalarExpr, RelationPlanner,
};
use datafusion_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF, lit,
};
use datafusion_optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion_optimizer::{Analyzer, Optimizer, OptimizerContext};
use datafusion_sql::planner::{NullOrdering, ParserOptions, PlannerContext, SqlToRel};
use datafusion_sql::sqlparser::ast;
pub(crate) use estimates::Estimates;
pub(crate) use extend::{Extend, Extension, Window};
use itertools::Itertools;

use crate::catalog::Catalog;
use crate::error::{Result, at};
use crate::functions::{Arg, Functions, placeholder};
use crate::syntax::{rewrite, split_place};

/// Rules that would make two aggregates of one, or need DataFusion's own execution.
const UNWANTED_RULES: [&str; 3] = [
    "single_distinct_aggregation_to_group_by",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
];

static OPTIONS: LazyLock<Arc<ConfigOptions>> = LazyLock::new(|| {
    let mut options = ConfigOptions::new();
    options.optimizer.enable_physical_uncorrelated_scalar_subquery = false;
    Arc::new(options)
});

pub(crate) struct Planner<'a> {
    catalog: &'a Catalog,
    expr_planners: [Arc<dyn ExprPlanner>; 2],
    relation_planners: [Arc<dyn RelationPlanner>; 1],
}

impl<'a> Planner<'a> {
    pub(crate) fn new(catalog: &'a Catalog) -> Self {
        let counts = Arc::new(datafusion_functions_aggregate::planner::AggregateFunctionPlanner);
        Self {
            catalog,
            expr_planners: [Arc::new(Calls(catalog.functions.clone())), counts],
            relation_planners: [Arc::new(relations::Relations)],
        }
    }

    fn datafusion(&self) -> SqlToRel<'_, Self> {
        let options = ParserOptions {
            parse_float_as_decimal: true,
            enable_ident_normalization: false,
            collect_spans: true,
            map_string_types_to_utf8view: false,
            default_null_ordering: NullOrdering::NullsMin,
            ..ParserOptions::new()
        };
        SqlToRel::new_with_options(self, options)
    }

    /// The plan as the query has it.
    pub(crate) fn query(&self, mut query: Box<ast::Query>) -> Result<LogicalPlan> {
        rewrite(&mut query, &self.catalog.functions)?;
        rewrites::before_analysis(
            self.datafusion().sql_statement_to_plan(ast::Statement::Query(query))?,
        )
    }

    /// An expression of a table's definition, ready to be evaluated.
    pub(crate) fn expr(&self, mut expr: ast::Expr, schema: &DFSchema) -> Result<Arg> {
        use datafusion_common::tree_node::TreeNode;
        rewrite(&mut expr, &self.catalog.functions)?;
        let expr = self.datafusion().sql_to_expr(expr, schema, &mut PlannerContext::new())?;
        let expr = expr.rewrite(&mut TypeCoercionRewriter::new(schema))?.data;
        let context = datafusion_expr::simplify::SimplifyContext::builder()
            .with_schema(Arc::new(schema.clone()))
            .build();
        let data_type = Arg::new(expr.clone(), schema)?.data_type;
        let expr = datafusion_optimizer::simplify_expressions::ExprSimplifier::new(context)
            .simplify(Arg::new(expr, schema)?.expr)?;
        Ok(Arg { expr, data_type })
    }
}

pub(crate) fn analyze(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = Analyzer::new().execute_and_check(plan, &OPTIONS, |_, _| {})?;
    rewrites::refuse_rounded_strings(&plan).map(|()| plan)
}

/// Takes a plan that has been analysed.
pub(crate) fn optimize(plan: LogicalPlan, is_batch: bool) -> Result<LogicalPlan> {
    let context = OptimizerContext::new_with_config_options(Arc::clone(&OPTIONS));
    let apply = |plan, is_wanted: fn(&str) -> bool| {
        let rules = Optimizer::new().rules.into_iter().filter(|it| is_wanted(it.name()));
        Optimizer::with_rules(rules.collect()).optimize(plan, &context, |_, _| {})
    };
    let mut plan = apply(plan, |it| !UNWANTED_RULES.contains(&it))?;
    if is_batch {
        plan = match join_order::reorder(plan)? {
            it if it.transformed => {
                apply(it.data, |it| ["push_down_filter", "optimize_projections"].contains(&it))?
            }
            it => it.data,
        };
    }
    rewrites::after_optimizing(plan)
}

/// `name`, or as in Flink, that with the first number that makes it new.
pub(crate) fn unique_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut candidates =
        [name.to_owned()].into_iter().chain((0..).map(|nth| format!("{name}{nth}")));
    candidates.find(|it| taken.insert(it.clone())).expect("there are enough numbers")
}

impl ContextProvider for Planner<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let is_ours = name.schema().is_none_or(|it| it == "default_database")
            && name.catalog().is_none_or(|it| it == "default_catalog");
        Ok(self.catalog.table_or_file(&if is_ours {
            name.table().to_owned()
        } else {
            name.to_string()
        })?)
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.expr_planners
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation_planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        split_place(name).map(|_| placeholder(name))
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        aggregates::aggregate(name)
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        aggregates::window_function(name)
    }

    fn options(&self) -> &ConfigOptions {
        &OPTIONS
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    // Unknown functions are refused before DataFusion would list these.
    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Plans the calls of scalar functions.
struct Calls(Functions);

impl std::fmt::Debug for Calls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Calls")
    }
}

impl ExprPlanner for Calls {
    fn plan_scalar(
        &self,
        call: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        let Some((name, place)) = split_place(call.func.name()) else {
            return Ok(PlannerResult::Original(call));
        };
        let args: Result<Vec<_>> =
            call.args.into_iter().map(|it| Arg::new(it, schema)).try_collect();
        args.and_then(|args| self.0.plan(&name.to_uppercase(), &args))
            .map(PlannerResult::Planned)
            .map_err(|error| at(place, error))
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        table: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let mut value = Arg {
            expr: Expr::Column(Column::new(table.cloned(), field.name())),
            data_type: field.data_type().clone(),
        };
        for name in names {
            let expr = self.0.plan(
                "$ITEM",
                &[value.clone(), Arg { expr: lit(name), data_type: DataType::Utf8 }],
            )?;
            let DataType::Struct(fields) = &value.data_type else {
                return Err(crate::error::invalid(format_args!("`{}` is no ROW", value.expr)));
            };
            value = Arg {
                expr,
                data_type: fields.find(name).map_or(DataType::Null, |it| it.1.data_type().clone()),
            };
        }
        Ok(PlannerResult::Planned(value.expr))
    }
}
