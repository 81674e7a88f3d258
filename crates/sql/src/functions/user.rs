//! Users' scalar functions.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, UInt32Array};
use arrow::compute::{filter, take};
use itertools::Itertools;
use nutkin::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Function, call, convert};
use crate::error::{Result, invalid};
use crate::records::Layout;

/// `A` is a tuple. A null for a parameter that is no `Option` gives null, without a call.
pub(crate) fn user_function<A: DeserializeOwned, R: Serialize + DeserializeOwned>(
    name: &str,
    function: impl Fn(A) -> Result<R, BoxError> + Send + Sync + 'static,
) -> Result<Function> {
    let (name, function) = (name.to_owned(), Arc::new(function));
    let (parameters, result) = (Arc::new(Layout::of::<A>()?), Arc::new(Layout::of::<(R,)>()?));
    Ok(Arc::new(move |args| {
        if args.len() != parameters.foreign.len() {
            return Ok(None);
        }
        let args = args
            .iter()
            .zip(parameters.schema.fields())
            .map(|(arg, it)| arg.to(it.data_type()))
            .try_collect()?;
        let (label, function, parameters, layout) =
            (name.clone(), Arc::clone(&function), Arc::clone(&parameters), Arc::clone(&result));
        Ok(Some(call(&name, args, result.schema.field(0).data_type().clone(), move |arrays| {
            let needed = || arrays.iter().zip(&parameters.foreign).filter(|it| !it.1.is_nullable());
            let is_called = BooleanArray::from_iter(
                (0..arrays[0].len()).map(|row| Some(needed().all(|it| it.0.is_valid(row)))),
            );
            let columns = arrays.iter().zip(&parameters.foreign).map(|(array, field)| {
                let known = filter(array, &is_called)?;
                if field.data_type().is_numeric() {
                    convert(&known, field.data_type(), false)
                } else {
                    Ok(known)
                }
            });
            let columns: Vec<_> = columns.try_collect()?;
            let fields = parameters.foreign.iter().zip(&columns).map(|(field, it)| {
                Arc::new(field.as_ref().clone().with_data_type(it.data_type().clone()))
            });
            let rows: Vec<A> =
                serde_arrow::from_arrow(&Vec::from_iter(fields), &columns).map_err(invalid)?;
            let results = rows.into_iter().map(|row| {
                function(row)
                    .map(|it| (it,))
                    .map_err(|error| invalid(format_args!("`{label}` failed: {error}")))
            });
            let values = layout.to_columns(&results.collect::<Result<Vec<_>>>()?)?;
            let places = is_called.values().iter().scan(0, |calls, is_called| {
                *calls += u32::from(is_called);
                Some(is_called.then(|| *calls - 1))
            });
            Ok(take(&values[0], &UInt32Array::from_iter(places), None)?)
        })))
    }))
}
