//! What a running job shows of itself.

use std::thread::sleep;
use std::time::Duration;

use nutkin::{JobHandle, TimeWindows, WatermarkStrategy};
use nutkin_tests::{env, eventually, wait};

fn holder(job: &JobHandle, operator: &str) -> Option<(Option<i64>, String)> {
    let metrics = job.metrics();
    let operator = metrics.operator(operator)?;
    Some((operator.watermark(), operator.held_back_by.clone()?.source))
}

#[test]
fn a_silent_input_is_named_as_what_holds_a_window_back() {
    for assigns_after_union in [false, true] {
        let env = env(3);
        let [(orders, first), (refunds, second)] = [(); 2].map(|()| env.push_input::<i64>(8));
        let timed = |it: nutkin::DataStream<i64>| {
            it.assign_timestamps(|time| *time, WatermarkStrategy::ascending())
        };
        let (first, second) = (first.name("orders"), second.name("refunds"));
        let both = if assigns_after_union {
            timed(first.union(second).map(|it| it))
        } else {
            timed(first).union(timed(second))
        };
        both.key_by(|it| *it)
            .window(TimeWindows::tumbling(Duration::from_secs(1)))
            .count()
            .for_each(drop);
        let job = env.spawn("stuck").unwrap();

        orders.send(5000).unwrap();
        eventually("refunds hold it back", || {
            holder(&job, "Window") == Some((None, "Source: refunds".into()))
        });
        assert!(
            job.metrics()
                .to_string()
                .contains("no watermark yet from `Source: refunds`, subtask 0")
        );
        refunds.send(9000).unwrap();
        eventually("orders hold it back", || {
            holder(&job, "Sink: Unnamed") == Some((Some(4999), "Source: orders".into()))
        });
        drop((orders, refunds));
        assert!(wait(&job).unwrap().operators.iter().all(|it| it.held_back_by.is_none()));
    }
}

#[test]
fn time_goes_to_the_slow_operator_to_backpressure_before_it_and_to_idleness_after_it() {
    let env = env(1).with_queue_capacity(2);
    let slow = env
        .from_range(0..u64::MAX)
        .shuffle()
        .map(|n| n)
        .name("quick")
        .inspect(|_| sleep(Duration::from_millis(1)));
    slow.name("slow").shuffle().for_each(drop);
    let job = env.spawn("slow").unwrap();
    eventually("it has run for a while", || {
        job.metrics().operator("slow").unwrap().records_in() > 300
    });

    let metrics = job.metrics();
    let [source, quick, slow, sink] =
        [0, 1, 2, 3].map(|stage| metrics.operators[stage].subtasks[0]);
    assert!(
        slow.busy >= Duration::from_millis(300)
            && slow.busy > quick.busy + slow.idle + slow.backpressured
    );
    assert!(source.backpressured > source.busy && source.idle.is_zero());
    assert!(sink.idle > sink.busy && sink.backpressured.is_zero());
}

#[test]
fn counters_and_state_show_while_the_job_runs() {
    let env = env(2);
    let (input, numbers) = env.push_input::<u32>(1000);
    let counted = numbers.flat_map_into(|n, out| {
        out.context().counter("odd").add(u64::from(n % 2));
        out.collect(n);
    });
    counted
        .name("counted")
        .key_by(|n| *n)
        .map_with_state(|state, _| *state = Some("x".repeat(1000)))
        .for_each(drop);
    let job = env.spawn("live").unwrap();
    input.send_batch(Vec::from_iter(0..500)).unwrap();

    let keyed = || job.metrics().operator("Keyed Map").cloned().unwrap();
    eventually("all keys are in", || {
        keyed().subtasks.iter().map(|it| it.state_entries).sum::<u64>() == 500
    });
    assert!((500_000..600_000).contains(&keyed().state_bytes()));
    assert_eq!(job.metrics().operator("counted").unwrap().counter("odd"), 250);
    assert_eq!(serde_json::to_value(job.metrics()).unwrap()["status"], "Running");
}
