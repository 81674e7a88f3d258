//! Cached files, broadcast sets and accumulators.

use std::sync::Arc;

use nutkin::{BoxError, Collector, Context, Error, LocalAccumulator, ProcessFunction};
use nutkin_tests::{collect, run};

use crate::env;

/// Emits what `.0` reads from the context, for each record.
struct Reads<U>(fn(&Context) -> Result<U, BoxError>, Option<U>);

impl<U: Clone + Send + 'static> ProcessFunction<u64> for Reads<U> {
    type Out = U;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.0(context).map(|value| self.1 = Some(value))
    }

    fn process(&mut self, _: u64, out: &mut Collector<U>) -> Result<(), BoxError> {
        out.collect(self.1.clone().unwrap());
        Ok(())
    }
}

#[test]
fn a_cached_file_is_found_by_name_in_batch_and_streaming() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "stop words").unwrap();
    let read = || Reads(|it| Ok(std::fs::read_to_string(it.cached_file("words")?)?), None);

    let batch = env(2).with_cached_file("words", file.path());
    assert_eq!(collect(&batch, batch.from_range(0..1).process(read)).unwrap(), ["stop words"]);
    let streaming = nutkin_tests::env(2).with_cached_file("words", file.path());
    assert_eq!(
        collect(&streaming, streaming.from_range(0..1).process(read)).unwrap(),
        ["stop words"]
    );

    let other = env(1).with_cached_file("wards", file.path());
    let error = collect(&other, other.from_range(0..1).process(read)).unwrap_err().to_string();
    assert!(
        error.ends_with(r#"there is no cached file "words"; the names are ["wards"]"#),
        "{error}"
    );
}

#[test]
fn a_missing_cached_file_keeps_the_job_from_starting() {
    let env = env(1).with_cached_file("words", "no such file");
    env.from_range(0..1).print();
    assert!(matches!(env.spawn("missing"), Err(Error::CachedFile { name, .. }) if name == "words"));
}

#[test]
fn all_subtasks_share_one_copy_of_each_broadcast_set() {
    let env = env(3);
    let with_sets = env
        .from_range(0..3)
        .with_broadcast_set("a", env.from_elements(['x']))
        .with_broadcast_set("b", env.from_range(0..9));
    let seen = with_sets.process(|| {
        Reads(|it| Ok((it.broadcast_set::<char>("a")?, it.broadcast_set::<u64>("b")?.len())), None)
    });
    let seen = collect(&env, seen).unwrap();
    assert_eq!(seen, vec![(Arc::new(vec!['x']), 9); 3]);
    assert!(Arc::ptr_eq(&seen[0].0, &seen[2].0));
}

#[test]
fn a_broadcast_set_of_another_type_is_an_error() {
    let env = env(1);
    let with_set = env.from_range(0..1).with_broadcast_set("a", env.from_elements(['x']));
    let error = collect(&env, with_set.process(|| Reads(|it| it.broadcast_set::<u8>("a"), None)))
        .unwrap_err();
    assert!(error.to_string().ends_with(r#"the records of the broadcast set "a" are not `u8`"#));
}

#[test]
fn an_accumulator_adds_up_over_subtasks_and_supersteps() {
    #[derive(Default)]
    struct Weighs(Option<(LocalAccumulator<u64>, u64)>);

    impl ProcessFunction<u64> for Weighs {
        type Out = u64;

        fn open(&mut self, context: &Context) -> Result<(), BoxError> {
            self.0 = Some((context.accumulator("weight")?, context.superstep().unwrap() as u64));
            Ok(())
        }

        fn process(&mut self, n: u64, out: &mut Collector<u64>) -> Result<(), BoxError> {
            let (total, superstep) = self.0.as_mut().unwrap();
            **total += *superstep;
            out.collect(n);
            Ok(())
        }
    }
    let env = env(3);
    env.from_range(0..100).iterate(4, |it| it.process(Weighs::default)).for_each(drop);
    let result = run(&env).unwrap();
    assert_eq!(result.accumulator::<u64>("weight"), Some(100 * (1 + 2 + 3 + 4)));
    assert_eq!(
        (result.accumulator::<f64>("weight"), result.accumulator::<u64>("other")),
        (None, None)
    );
}
