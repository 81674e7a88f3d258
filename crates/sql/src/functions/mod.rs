//! Flink's scalar functions and operators.
//!
//! A function here turns its typed arguments into an expression: one of DataFusion's where that gives Flink's
//! results, and otherwise a [`call`] of a vectorised closure. So every type is Flink's as soon as it is planned.

mod arithmetic;
mod arrays;
mod cast;
mod collections;
mod encodings;
mod json;
mod numbers;
mod patterns;
mod strings;
mod time;
mod time_patterns;
mod user;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
pub(crate) use cast::{cast, convert};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};
use itertools::Itertools;
pub(crate) use time::interval;
pub(crate) use user::user_function;

use crate::error::{Result, invalid};
use crate::values::{common_type, type_name};

/// An argument.
#[derive(Clone)]
pub(crate) struct Arg {
    pub(crate) expr: Expr,
    pub(crate) data_type: DataType,
}

impl Arg {
    /// DataFusion's literals get Flink's types here.
    pub(crate) fn new(expr: Expr, schema: &DFSchema) -> Result<Self> {
        let expr = match expr {
            Expr::Literal(ScalarValue::Int64(Some(wide)), _)
                if let Ok(narrow) = i32::try_from(wide) =>
            {
                lit(narrow)
            }
            Expr::Literal(ScalarValue::UInt64(Some(huge)), _) => {
                lit(ScalarValue::Decimal128(Some(huge.into()), 20, 0))
            }
            Expr::Literal(ScalarValue::Decimal128(value, precision, scale @ 0..38), _) => {
                lit(ScalarValue::Decimal128(value, precision.max(scale as u8 + 1), scale))
            }
            expr => expr,
        };
        Ok(Self { data_type: expr.get_type(schema)?, expr })
    }

    pub(crate) fn to(&self, data_type: &DataType) -> Result<Expr> {
        cast(self, data_type, false)
    }

    fn literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// For an argument that must be a constant string.
    fn text(&self) -> Result<&str> {
        self.literal()
            .and_then(|it| it.try_as_str()?)
            .ok_or_else(|| invalid(format_args!("`{}` must be a string literal", self.expr)))
    }

    fn integer(&self) -> Result<i32> {
        match self.literal() {
            Some(ScalarValue::Int32(Some(value))) => Ok(*value),
            _ => Err(invalid(format_args!("`{}` must be an integer literal", self.expr))),
        }
    }
}

/// Gives `None` if it takes no such arguments.
pub(crate) type Function = Arc<dyn Fn(&[Arg]) -> Result<Option<Expr>> + Send + Sync>;

/// By their names in upper case. Those that start with `$` stand for syntax.
#[derive(Clone, Default)]
pub(crate) struct Functions(pub(crate) BTreeMap<String, Function>);

impl Functions {
    pub(crate) fn built_in() -> Self {
        static ALL: LazyLock<Functions> = LazyLock::new(|| {
            let mut all = Functions::default();
            let parts = [
                arithmetic::add,
                arrays::add,
                cast::add,
                collections::add,
                encodings::add,
                json::add,
                patterns::add,
                numbers::add,
                strings::add,
                time::add,
            ];
            parts.iter().for_each(|add| add(&mut all));
            all
        });
        ALL.clone()
    }

    /// `names` are separated by spaces.
    fn add(
        &mut self,
        names: &str,
        function: impl Fn(&[Arg]) -> Result<Option<Expr>> + Send + Sync + 'static,
    ) {
        let function: Function = Arc::new(function);
        self.0.extend(names.split(' ').map(|name| (name.to_owned(), Arc::clone(&function))));
    }

    /// A function whose arguments are cast to `parameters`, of which the last `optional` may be left out.
    fn add_typed(
        &mut self,
        names: &str,
        parameters: &[DataType],
        optional: usize,
        plan: impl Fn(Vec<Expr>) -> Result<Expr> + Send + Sync + 'static,
    ) {
        let parameters = parameters.to_vec();
        self.add(names, move |args| {
            let fits = |(arg, to): (&Arg, &DataType)| common_type(&arg.data_type, to).is_ok();
            if !(parameters.len() - optional..=parameters.len()).contains(&args.len())
                || !args.iter().zip(&parameters).all(fits)
            {
                return Ok(None);
            }
            plan(args.iter().zip(&parameters).map(|(arg, to)| arg.to(to)).try_collect()?).map(Some)
        });
    }

    /// Like `add_typed`, with a closure for the work.
    fn add_kernel(
        &mut self,
        names: &'static str,
        (parameters, optional, result): (&[DataType], usize, DataType),
        kernel: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Clone + Send + Sync + 'static,
    ) {
        let name = names.split(' ').next().unwrap_or(names);
        self.add_typed(names, parameters, optional, move |args| {
            Ok(call(name, args, result.clone(), kernel.clone()))
        });
    }

    pub(crate) fn plan(&self, name: &str, args: &[Arg]) -> Result<Expr> {
        self.0[name](args)?.ok_or_else(|| {
            let types = args.iter().map(|it| type_name(&it.data_type)).join(", ");
            invalid(format_args!(
                "`{}` cannot be applied to ({types})",
                name.trim_start_matches('$')
            ))
        })
    }
}

/// The arguments, cast to the type that they have in common, and that type.
fn unified<'a>(args: impl IntoIterator<Item = &'a Arg> + Clone) -> Result<(Vec<Expr>, DataType)> {
    let common = args
        .clone()
        .into_iter()
        .try_fold(DataType::Null, |common, it| common_type(&common, &it.data_type))?;
    Ok((args.into_iter().map(|it| it.to(&common)).try_collect()?, common))
}

/// A call of `kernel`. It is taken to equal any other with this name, these arguments and this result.
pub(crate) fn call(
    name: &str,
    args: Vec<Expr>,
    result: DataType,
    kernel: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expr {
    call_with(name, args, result, Volatility::Immutable, move |args| {
        let arrays = ColumnarValue::values_to_arrays(&args.args)?;
        kernel(&arrays)
    })
}

/// Like `call`, for a kernel that takes constants as they are. If all are, it gives one row.
fn call_with(
    name: &str,
    args: Vec<Expr>,
    result: DataType,
    volatility: Volatility,
    kernel: impl Fn(&ScalarFunctionArgs) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expr {
    let signature = Signature::any(args.len(), volatility);
    let signature = if args.is_empty() { Signature::nullary(volatility) } else { signature };
    ScalarUDF::from(Call { name: name.to_owned(), result, signature, kernel: Box::new(kernel) })
        .call(args)
}

type Kernel = Box<dyn Fn(&ScalarFunctionArgs) -> Result<ArrayRef> + Send + Sync>;

struct Call {
    name: String,
    result: DataType,
    signature: Signature,
    kernel: Kernel,
}

/// A function that is only a name, for the planner to come back with.
pub(crate) fn placeholder(name: &str) -> Arc<ScalarUDF> {
    let (signature, kernel) = (
        Signature::variadic_any(Volatility::Immutable),
        Box::new(|_: &_| Err(invalid("it was not planned"))),
    );
    Arc::new(Call { name: name.to_owned(), result: DataType::Null, signature, kernel }.into())
}

impl ScalarUDFImpl for Call {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let result = (self.kernel)(&args)?;
        if result.len() != args.number_rows && result.len() == 1 {
            return Ok(ScalarValue::try_from_array(&result, 0)?.into());
        }
        Ok(result.into())
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.result) == (&other.name, &other.result)
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

fn shared(array: impl Array + 'static) -> Result<ArrayRef> {
    Ok(Arc::new(array))
}
