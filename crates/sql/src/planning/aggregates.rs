//! Tells the planner of Flink's aggregate and window functions. nutkin's operators do their work.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, FieldRef};
use datafusion_expr::function::{AccumulatorArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, PartitionEvaluator, Signature, Volatility,
    WindowUDF, WindowUDFImpl,
};
use itertools::Itertools;

use crate::error::{Result, invalid};
use crate::values::{list_of, type_name};

#[rustfmt::skip]
pub(crate) const AGGREGATES: [&str; 19] = [
    "COUNT", "SUM", "AVG", "MIN", "MAX", "STDDEV", "STDDEV_POP", "STDDEV_SAMP", "VARIANCE", "VAR_POP", "VAR_SAMP",
    "FIRST_VALUE", "LAST_VALUE", "LISTAGG", "ARRAY_AGG", "COLLECT", "SINGLE_VALUE", "GROUPING", "GROUPING_ID",
];

pub(crate) const WINDOW_FUNCTIONS: [&str; 8] =
    ["ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE", "LAG", "LEAD"];

pub(super) fn aggregate(name: &str) -> Option<Arc<AggregateUDF>> {
    match name {
        // DataFusion's rules know these two.
        "count" => Some(datafusion_functions_aggregate::count::count_udaf()),
        "grouping" => Some(datafusion_functions_aggregate::grouping::grouping_udaf()),
        _ => Declared::among(&AGGREGATES, name).map(|it| Arc::new(AggregateUDF::new_from_impl(it))),
    }
}

pub(super) fn window_function(name: &str) -> Option<Arc<WindowUDF>> {
    // DataFusion asks here for `FIRST_VALUE` and `LAST_VALUE` too.
    Declared::among(&[&WINDOW_FUNCTIONS[..], &AGGREGATES].concat(), name)
        .map(|it| Arc::new(WindowUDF::new_from_impl(it)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Declared {
    name: String,
    signature: Signature,
}

impl Declared {
    fn among(names: &[&str], name: &str) -> Option<Self> {
        let signature = Signature::one_of(
            vec![
                datafusion_expr::TypeSignature::Nullary,
                datafusion_expr::TypeSignature::VariadicAny,
            ],
            Volatility::Immutable,
        );
        names.contains(&&*name.to_uppercase()).then(|| Self { name: name.to_owned(), signature })
    }

    fn result(&self, args: &[DataType]) -> Result<DataType> {
        Ok(match (&*self.name, args) {
            ("sum", [only]) if only.is_integer() => Int64,
            ("sum", [Decimal128(_, scale)]) => Decimal128(38, *scale),
            (
                "avg" | "stddev" | "stddev_pop" | "stddev_samp" | "variance" | "var_pop"
                | "var_samp",
                [Decimal128(_, scale)],
            ) => Decimal128(38, *scale.max(&6)),
            (
                "sum" | "avg" | "stddev" | "stddev_pop" | "stddev_samp" | "variance" | "var_pop"
                | "var_samp",
                [only],
            ) if only.is_numeric() => only.clone(),
            ("min" | "max" | "first_value" | "last_value" | "single_value", [only]) => only.clone(),
            ("listagg", [Utf8] | [Utf8, Utf8]) => Utf8,
            ("array_agg", [only]) => list_of(only.clone()),
            ("row_number" | "rank" | "dense_rank", []) | ("ntile", [Int32]) => Int64,
            ("percent_rank" | "cume_dist", []) => Float64,
            ("lag" | "lead", [value] | [value, Int32] | [value, Int32, _]) => value.clone(),
            _ => {
                return Err(invalid(format_args!(
                    "`{}` cannot be applied to ({})",
                    self.name.to_uppercase(),
                    args.iter().map(type_name).join(", ")
                )));
            }
        })
    }
}

impl AggregateUDFImpl for Declared {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.result(args)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Err(invalid("nutkin's operators do the work of aggregates"))
    }
}

impl WindowUDFImpl for Declared {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        let types = Vec::from_iter(args.input_fields().iter().map(|it| it.data_type().clone()));
        Ok(Arc::new(Field::new(args.name(), self.result(&types)?, true)))
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Err(invalid("nutkin's operators do the work of window functions"))
    }
}
