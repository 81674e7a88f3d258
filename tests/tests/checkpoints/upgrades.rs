//! A program changes between two runs.

use std::fmt::Debug;

use nutkin::{
    BoxError, Collector, KeyContext, KeyedProcessFunction, State, TimeToLive, TimeWindows,
    ValueState,
};
use serde::{Deserialize, Serialize};

use super::*;

fn totals(numbers: DataStream<u64>) -> DataStream<u64> {
    numbers.key_by(|_| ()).reduce(|total, n| *total += n)
}

#[test]
fn state_stays_with_its_operator_when_stateless_steps_come_and_go() {
    let site = Site::new();
    assert_eq!(push_and_suspend(&site.env(2), [1], |it| totals(it.map(|n| n))).unwrap(), [1]);
    let longer = |it: DataStream<u64>| {
        totals(it.filter(|_| true).map(|n| n).map(|n| n)).name("renamed").map(|n| n)
    };
    assert_eq!(push_and_suspend(&site.env(2), [2], longer).unwrap(), [3]);
    assert_eq!(push_and_suspend(&site.env(2).without_chaining(), [3], totals).unwrap(), [6]);
}

#[test]
fn state_without_an_operator_is_refused_by_name_until_it_is_dropped() {
    let site = Site::new();
    push_and_suspend(&site.env(2), [1], |it| totals(it).name("Grand total")).unwrap();
    assert_fails(
        push_and_suspend(&site.env(2), [1u64], |it| it),
        &["`Grand total`", r#"drop_state("keyed-reduce")"#],
    );
    // It is not known which of two it belongs to.
    assert_fails(push_and_suspend(&site.env(2), [1], |it| totals(totals(it))), &["`Grand total`"]);
    assert_eq!(
        push_and_suspend(&site.env(2), [1], |it| totals(totals(it).uid("keyed-reduce"))).unwrap(),
        [2]
    );

    let dropping = env(2).with_checkpoints(
        site.checkpoints().drop_state("keyed-reduce").drop_state("keyed-reduce+"),
    );
    assert_eq!(push_and_suspend(&dropping, [1u64], |it| it).unwrap(), [1]);
    assert_eq!(push_and_suspend(&site.env(2), [5], totals).unwrap(), [5]);
}

/// Emits the state that it finds, and leaves `next`.
struct Swap<S>(ValueState<S>, S);

impl<S: State + Clone + Debug> KeyedProcessFunction<(), ()> for Swap<S> {
    type Out = String;

    fn process(
        &mut self,
        (): (),
        _: &mut KeyContext<()>,
        out: &mut Collector<String>,
    ) -> Result<(), BoxError> {
        out.collect(format!("{:?}", self.0.get()));
        self.0.set(self.1.clone());
        Ok(())
    }
}

fn swap<S: State + Clone + Debug + Sync>(
    checkpoints: Checkpoints,
    name: &'static str,
    next: S,
) -> Result<String, Error> {
    let build = |it: DataStream<()>| {
        it.key_by(|_| ())
            .keyed_process(move |states| Swap(states.value(name), next.clone()))
            .uid("swap")
    };
    Ok(push_and_suspend(&env(2).with_checkpoints(checkpoints), [()], build)?.concat())
}

#[test]
fn a_changed_type_is_refused_by_name_and_the_state_is_still_there() {
    let site = Site::new();
    swap(site.checkpoints(), "level", 300u64).unwrap();
    assert_fails(
        swap(site.checkpoints(), "level", 0.5f64),
        &[r#""level""#, "u64", "f64", r#"migrate("swap")"#],
    );
    assert_fails(swap(site.checkpoints(), "height", 1u64), &[r#""level""#, "does not restore"]);
    assert_fails(swap(site.checkpoints().migrate("swap"), "level", 1u8), &[r#""level""#, "300"]);
    assert_fails(swap(site.checkpoints().migrate("swap"), "level", String::new()), &[r#""level""#]);
    assert_eq!(swap(site.checkpoints().migrate("swap"), "level", 0.5f64).unwrap(), "Some(300.0)");
    assert_eq!(swap(site.checkpoints().drop_state("swap"), "level", 1u8).unwrap(), "None");
    assert_eq!(swap(site.checkpoints().drop_state("swap"), "level", 2u8).unwrap(), "Some(1)");
}

#[test]
fn a_struct_migrates_by_the_names_of_its_fields() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Old {
        low: u32,
        high: u32,
    }
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    struct New {
        high: u64,
        #[serde(alias = "low")]
        lowest: u64,
        #[serde(default)]
        note: String,
    }
    let site = Site::new();
    swap(site.checkpoints(), "range", Old { low: 1, high: 2 }).unwrap();
    assert_fails(swap(site.checkpoints(), "range", New::default()), &["{low: u32, high: u32}"]);
    let found = swap(site.checkpoints().migrate("swap"), "range", New::default()).unwrap();
    assert_eq!(found, r#"Some(New { high: 2, lowest: 1, note: "" })"#);

    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Shorter {
        high: u64,
    }
    let site = Site::new();
    swap(site.checkpoints(), "range", Old { low: 1, high: 2 }).unwrap();
    let migrating = site.checkpoints().migrate("swap");
    assert_fails(swap(migrating.clone(), "range", Shorter { high: 0 }), &["has `low`"]);
    assert_eq!(
        swap(migrating.drop_state("swap"), "range", Shorter { high: 0 }).unwrap(),
        "Some(Shorter { high: 2 })"
    );
}

#[test]
fn a_type_that_would_not_read_back_is_refused_before_it_is_needed() {
    assert_fails(
        swap(Site::new().checkpoints(), "nested", Some(None::<u8>)),
        &[r#""nested""#, "Option<Option<u8>>"],
    );

    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct OneWay {
        #[serde(skip_serializing)]
        _lost: u8,
    }
    assert_fails(
        swap(Site::new().checkpoints(), "one way", OneWay { _lost: 1 }),
        &[r#""one way""#, "does not read back"],
    );
}

#[test]
fn a_changed_key_window_or_time_to_live_is_refused() {
    let site = Site::new();
    push_and_suspend(&site.env(2), [1u64], |it| it.key_by(|n| *n).count().map(|it| it.1)).unwrap();
    assert_fails(
        push_and_suspend(&site.env(2), [1u64], |it| {
            it.key_by(|n| *n as i64).count().map(|it| it.1)
        }),
        &["u64 =>", "i64 =>"],
    );

    let site = Site::new();
    let windows = |size| {
        move |it: DataStream<u64>| {
            it.window_all(TimeWindows::tumbling(size).in_processing_time())
                .count()
                .map(|it| it.value)
        }
    };
    let paused = || site.env(2).with_clock(nutkin::ManualClock::new());
    push_and_suspend(&paused(), [1], windows(HOUR)).unwrap();
    assert_fails(
        push_and_suspend(&paused(), [1], windows(2 * HOUR)),
        &["3600000 ms", "7200000 ms"],
    );

    let site = Site::new();
    swap(site.checkpoints(), "level", 1u8).unwrap();
    let expiring = |it: DataStream<()>| {
        let level = |states: &mut nutkin::States| {
            states.value("level").with_time_to_live(TimeToLive::processing_time(HOUR))
        };
        it.key_by(|_| ()).keyed_process(move |states| Swap(level(states), 1u8)).uid("swap")
    };
    assert_fails(
        push_and_suspend(&site.env(2), [()], expiring),
        &["no time to live", "in processing time"],
    );
}

#[test]
fn a_tagged_enum_reads_back_and_an_item_that_does_not_is_found_wherever_it_is() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Link {
        Open { peer: std::net::IpAddr },
    }
    let (site, link) = (Site::new(), Link::Open { peer: [127, 0, 0, 1].into() });
    swap(site.checkpoints(), "link", link.clone()).unwrap();
    assert_eq!(swap(site.checkpoints(), "link", link).unwrap(), "Some(Open { peer: 127.0.0.1 })");

    #[derive(Clone, Serialize, Deserialize)]
    struct Name {
        #[serde(skip_serializing_if = "String::is_empty")]
        text: String,
    }
    let names = ["a", "", "b"].map(|text| Name { text: text.into() });
    let by_text =
        |it: DataStream<Name>| it.key_by_ref(|it| &it.text).reduce(|_, _| {}).map(|it| it.text);
    assert_fails(push_and_suspend(&Site::new().env(1), names, by_text), &["does not read back"]);
}

#[test]
fn default_uids_stay_as_released() {
    let (site, numbers) = (Site::new(), |env: &StreamEnvironment| env.from_range(0..1));
    let env = site.env(1);
    let keyed = || numbers(&env).uid(format!("n{}", env.plan().operators().len())).key_by(|n| *n);
    keyed()
        .connect(keyed())
        .map_with_state(|_: &mut Option<u8>, n| n, |_, n| n)
        .write_csv(site.path("csv"));
    env.read_json_lines::<u8>(site.path("in")).write_json_lines(site.path("json"));
    env.read_lines(nutkin::TextInput::watch(site.path("in"), HOUR)).for_each(drop);
    env.push_input::<u8>(1).1.write_parquet(site.path("parquet"));
    let plan = env.execution_plan().unwrap().to_text();
    for uid in [
        "co-keyed-map",
        "csv-writer-csv",
        "json-source",
        "json-lines-writer-json",
        "watched-folder",
        "push-input",
        "parquet-writer-parquet",
    ] {
        assert!(plan.contains(&format!("uid : {uid}\n")), "{uid} in {plan}");
    }
}
