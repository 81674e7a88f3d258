//! Keyed state, its expiry, and timers.

use std::collections::{BTreeSet, HashMap};

use nutkin::{
    BoxError, Collector, Harness, OutputTag, ProcessFunction, TimeDomain, TimeToLive,
    WatermarkStrategy,
};
use nutkin_tests::{collect, env, run, sorted, within_timeout};

use crate::{Call, calling, millis};

#[test]
fn each_kind_of_state_expires_in_either_time() {
    within_timeout(|| {
        for ttl in [TimeToLive::processing_time, TimeToLive::event_time].map(|it| it(millis(10))) {
            let mut harness = Harness::new();
            let (input, stream) = harness.input::<Option<u8>>();
            let seen = harness.output(stream.key_by(|_| ()).keyed_process(move |states| {
                let mut value = states.value("value").with_time_to_live(ttl);
                let mut list = states.list("list").with_time_to_live(ttl);
                let mut map = states.map::<u8, u8>("map").with_time_to_live(ttl);
                let mut total =
                    states.reducing("total", |total, n| *total += n).with_time_to_live(ttl);
                calling(move |call, _| {
                    let Call::Record(Some(n)) = call else {
                        let mut entries = Vec::new();
                        map.for_each(|key, count| entries.push((*key, *count)));
                        return Some((
                            value.get(),
                            Vec::from_iter(list.iter()),
                            entries,
                            total.get(),
                        ));
                    };
                    value.set(n);
                    list.push(n);
                    map.update(n, |count| *count += 1);
                    total.add(n);
                    None
                })
            }));
            let mut now = 0;
            let mut at = |time: i64, record| {
                harness
                    .advance_clock(millis((time - std::mem::replace(&mut now, time)) as u64))
                    .unwrap();
                harness.watermark(&input, time).unwrap();
                harness.push(&input, record, time).unwrap();
                seen.take().pop()
            };
            _ = (at(0, Some(1)), at(2, Some(2)), at(4, Some(1)));
            assert_eq!(at(9, None), Some((Some(1), vec![1, 2, 1], vec![(2, 1), (1, 2)], Some(4))));
            assert_eq!(at(10, None), Some((Some(1), vec![2, 1], vec![(2, 1), (1, 2)], Some(4))));
            assert_eq!(at(13, None), Some((Some(1), vec![1], vec![(1, 2)], Some(4))));
            assert_eq!(at(14, None), Some((None, vec![], vec![], None)));
        }
    });
}

/// Keys come and go, so entries move and states must follow them.
#[test]
fn states_stay_with_their_keys_as_in_a_model() {
    fn step(i: u64) -> (u64, u64) {
        let random = i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20;
        (random % 30_000, (random >> 24) % 8)
    }
    let mut model = HashMap::<u64, (Option<u64>, Vec<u64>, BTreeSet<u64>)>::new();
    let expected = (0..300_000).map(|i| {
        let (key, action) = step(i);
        let (value, list, set) = model.entry(key).or_default();
        match action {
            0 => *value = Some(i),
            1 => list.push(i),
            2 => _ = set.insert(i % 3),
            3 => _ = set.remove(&(i % 3)),
            4 => _ = (!list.is_empty()).then(|| list.remove(0)),
            _ => (*value, *list, *set) = Default::default(),
        }
        (i, *value, list.clone(), set.len())
    });
    let env = env(2);
    let ours =
        env.from_range(0..300_000).parallelism(1).key_by(|&i| step(i).0).keyed_process(|states| {
            let (mut value, mut list, mut set) =
                (states.value("value"), states.list("list"), states.map("set"));
            calling(move |call, _| {
                let Call::Record(i) = call else { return None };
                match step(i).1 {
                    0 => value.set(i),
                    1 => list.push(i),
                    2 => _ = set.insert(i % 3, ()),
                    3 => _ = set.remove(&(i % 3)),
                    4 => _ = list.pop_front(),
                    _ => _ = (value.take(), list.take(), set.take()),
                }
                Some((i, value.get(), list.iter().collect::<Vec<_>>(), set.len()))
            })
        });
    assert!(sorted(collect(&env, ours).unwrap()).into_iter().eq(expected));
}

#[test]
fn many_timers_fire_once_each_and_in_order() {
    let due = |i: u64| (i + i * i % 50_021) as i64;
    let env = env(1);
    let numbers = env
        .from_range(0..200_000)
        .assign_timestamps(|i| *i as i64 - 1, WatermarkStrategy::ascending());
    let fired = numbers.key_by(|i| i % 70_000).keyed_process(move |_| {
        calling(move |call, ctx| match call {
            Call::Record(i) => {
                // Deleted timers leave their alarms behind, which the queue must get rid of.
                ctx.register_event_time_timer(due(i));
                if i % 3 > 0 {
                    ctx.delete_event_time_timer(due(i));
                }
                None
            }
            Call::Timer(timer) => Some((timer.time, *ctx.key())),
        })
    });
    let fired = collect(&env, fired).unwrap();
    assert!(fired.is_sorted_by_key(|it| it.0));
    assert_eq!(
        sorted(fired),
        sorted((0..200_000).step_by(3).map(|i| (due(i), i % 70_000)).collect())
    );
}

#[test]
fn processing_time_timers_follow_the_clock_and_a_periodic_one_stops_at_the_end() {
    within_timeout(|| {
        let mut harness = Harness::new();
        let (input, stream) = harness.input::<i64>();
        let fired = harness.output(stream.key_by(|period| *period).keyed_process(|_| {
            calling(|call, ctx| {
                let from =
                    if let Call::Timer(timer) = call { timer.time } else { ctx.processing_time() };
                ctx.register_processing_time_timer(from + *ctx.key());
                let Call::Timer(timer) = call else { return None::<_> };
                assert_eq!(timer.domain, TimeDomain::Processing);
                Some((*ctx.key(), timer.time, ctx.input_has_ended()))
            })
        }));
        harness.push(&input, 10, 500).unwrap();
        harness.advance_clock(millis(9)).unwrap();
        assert_eq!(fired.take(), []);
        harness.watermark(&input, 700).unwrap();
        harness.advance_clock(millis(11)).unwrap();
        assert_eq!(
            fired.take_with_timestamps(),
            [((10, 10, false), Some(701)), ((10, 20, false), Some(701))]
        );
        // A timer that sets itself for the same time again waits for the clock to move.
        harness.push(&input, 0, 800).unwrap();
        assert_eq!(fired.take(), [(0, 20, false)]);
        harness.finish().unwrap();
        assert_eq!(fired.take(), [(0, 21, true), (10, 30, true)]);
    });
}

#[test]
fn event_time_timers_fire_first_at_the_end_whatever_the_last_watermark() {
    for disorder in [0, 1000] {
        let (env, strategy) = (env(1), WatermarkStrategy::bounded_disorder(millis(disorder)));
        let times = env.from_elements([0, 100]).assign_timestamps(|time| *time, strategy);
        let fired = times.key_by(|_| ()).keyed_process(|_| {
            calling(|call: Call<i64>, ctx| {
                if let Call::Timer(timer) = call {
                    return Some(timer.time);
                }
                ctx.register_event_time_timer(ctx.timestamp()? + 10);
                ctx.register_processing_time_timer(1 << 50);
                None
            })
        });
        assert_eq!(nutkin_tests::collect(&env, fired).unwrap(), [10, 110, 1 << 50]);
    }
}

#[test]
fn a_chain_of_event_time_timers_runs_on_at_the_end_unless_it_never_stops() {
    let chain = |until| {
        let env = env(1);
        let times =
            env.from_elements([0]).assign_timestamps(|time| *time, WatermarkStrategy::ascending());
        _ = times.key_by(|_| ()).keyed_process(move |_| {
            calling(move |_: Call<i64>, ctx| {
                let next = ctx.timestamp()? + 1;
                (next <= until).then(|| ctx.register_event_time_timer(next))
            })
        });
        run(&env).map(|result| result.operator("KeyedProcess").unwrap().records_out())
    };
    assert_eq!(chain(3600).unwrap(), 3600);
    // Ten million timers take too long unoptimised.
    if !cfg!(debug_assertions) {
        assert!(chain(i64::MAX).unwrap_err().to_string().contains("`input_has_ended()`"));
    }
}

#[test]
fn what_the_end_of_input_brings_out_is_not_late() {
    struct Farewell;

    impl ProcessFunction<i64> for Farewell {
        type Out = i64;

        fn process(&mut self, _: i64, _: &mut Collector<i64>) -> Result<(), BoxError> {
            Ok(())
        }

        fn finish(&mut self, out: &mut Collector<i64>) -> Result<(), BoxError> {
            out.collect(0);
            Ok(())
        }
    }
    within_timeout(|| {
        let mut harness = Harness::new();
        let (input, stream) = harness.input::<i64>();
        let farewells = harness.output(stream.clone().process(|| Farewell));
        let timers = harness.output(stream.key_by(|_| ()).keyed_process(|_| {
            calling(|call: Call<i64>, ctx| match call {
                Call::Record(_) => (ctx.register_processing_time_timer(9), None).1,
                Call::Timer(_) => Some(0),
            })
        }));
        harness.push(&input, 0, 10).unwrap();
        harness.watermark(&input, 5000).unwrap();
        harness.finish().unwrap();
        assert_eq!([farewells, timers].map(|it| it.take_with_timestamps()), [[(0, Some(5001))]; 2]);
    });
}

#[test]
fn a_side_output_has_timestamps_and_can_have_several_readers() {
    const ODD: OutputTag<String> = OutputTag::new("odd");
    let env = env(2);
    let numbers =
        env.from_range(0..50_000).assign_timestamps(|n| *n as i64, WatermarkStrategy::ascending());
    let even = numbers.flat_map_into(|n, out| match n % 2 {
        0 => out.collect(n),
        _ => out.side_output(ODD, n.to_string()),
    });
    let [chained, shuffled] = [even.side_output(ODD), even.side_output(ODD).shuffle()]
        .map(|it| it.with_timestamps().collect());
    assert!(env.execution_plan().unwrap().to_text().contains("side_output : odd"));
    assert_eq!(collect(&env, even).unwrap().len(), 25_000);
    let expected = sorted((1..50_000).step_by(2).map(|n| (n.to_string(), Some(n))).collect());
    assert!([chained, shuffled].into_iter().all(|odd| sorted(odd.into_vec().unwrap()) == expected));
}

#[test]
fn every_subtask_sees_the_broadcast_state() {
    within_timeout(|| {
        let mut harness = Harness::new();
        let ((changes, factors), (input, numbers)) =
            (harness.input::<u64>(), harness.input::<u64>());
        let connected = numbers
            .key_by(|n| *n)
            .with_broadcast_state(factors, |factor: &mut u64, it| *factor += it);
        let products =
            connected.keyed_process(|_, factor| {
                calling(move |call, _| {
                    if let Call::Record(n) = call { Some(n * *factor.get()) } else { None::<u64> }
                })
            });
        let products = harness.output(products.parallelism(3));
        for factor in [2, 4] {
            harness.push(&changes, 2, 0).unwrap();
            (0..20).for_each(|n| harness.push(&input, n, 0).unwrap());
            assert_eq!(products.take(), Vec::from_iter((0..20).map(|n| n * factor)));
        }
    });
}
