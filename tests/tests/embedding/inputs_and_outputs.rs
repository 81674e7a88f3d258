//! Push inputs and live outputs.

use std::sync::Arc;
use std::sync::mpsc::TrySendError;
use std::thread;
use std::time::Duration;

use nutkin::{BatchEnvironment, Error, JobStatus};
use nutkin_tests::{TIMEOUT, env, eventually, sorted, wait, within_timeout};

use crate::{all, next};

#[test]
fn many_producers_lose_and_reorder_nothing_through_an_input_of_one() {
    within_timeout(|| {
        let env = env(3);
        let (input, records) = env.push_input::<(u8, u32)>(1);
        let (output, job) = (records.output(), env.spawn("producers").unwrap());
        for producer in 0..4 {
            let input = input.clone();
            thread::spawn(move || match producer % 2 {
                0 => (0..3000).for_each(|n| input.send((producer, n)).unwrap()),
                _ => input.send_batch((0..3000).map(|n| (producer, n)).collect()).unwrap(),
            });
        }
        drop(input);
        let mut records = all(output).unwrap();
        records.sort_by_key(|it| it.0);
        assert!(
            records
                .into_iter()
                .eq((0..4).flat_map(|producer| (0..3000).map(move |n| (producer, n))))
        );
        wait(&job).unwrap();
    });
}

#[test]
fn an_input_is_bounded_and_hands_records_back_after_its_end() {
    let env = env(1);
    let (input, numbers) = env.push_input(2);
    let output = numbers.output();
    assert_eq!([1, 2, 3].map(|n| input.try_send(n)), [Ok(()), Ok(()), Err(TrySendError::Full(3))]);
    input.clone().close();
    assert_eq!(input.try_send(4), Err(TrySendError::Disconnected(4)));
    assert_eq!(input.send_batch(vec![5, 6]).unwrap_err().0, [5, 6]);
    wait(&env.spawn("closed").unwrap()).unwrap();
    assert_eq!(all(output).unwrap(), [1, 2]);
}

#[test]
fn a_blocked_producer_gets_its_record_back_when_the_job_stops_or_never_starts() {
    within_timeout(|| {
        for starts in [true, false] {
            let env = env(2);
            let (input, numbers) = env.push_input::<u64>(4);
            let unread = numbers.rebalance().output();
            let job = starts.then(|| env.spawn("stuck").unwrap());
            let probe = input.clone();
            let producer =
                thread::spawn(move || (0..).find_map(|n| input.send(n).err().map(|it| (n, it.0))));
            eventually("the input is full", || probe.try_send(0).is_err());
            drop((env, job));
            assert!(producer.join().unwrap().is_some_and(|(sent, returned)| sent == returned));
            assert!(matches!(all(unread), Err(Error::Cancelled | Error::NotCollected)));
        }
    });
}

#[test]
fn a_producer_that_panics_or_gives_up_fails_the_job() {
    for (panics, cause) in [(true, "a producer of its records panicked"), (false, "no more disk")] {
        let env = env(2);
        let (input, numbers) = env.push_input::<u8>(8);
        let (count, job) = (numbers.key_by(|_| ()).count().output(), env.spawn("fragile").unwrap());
        let own = input.clone();
        _ = thread::spawn(move || {
            own.send(1).unwrap();
            if panics { panic!("in the producer") } else { own.fail("no more disk") }
        })
        .join();
        assert_eq!(
            wait(&job).unwrap_err().to_string(),
            format!("`Source: Push Input` failed in subtask 0: {cause}")
        );
        assert!(all(count).is_err() && input.is_closed());
    }
}

#[test]
fn an_output_gives_the_jobs_error_after_its_records_and_then_ends() {
    let env = env(1);
    let (input, numbers) = env.push_input::<u32>(8);
    let mut output = numbers.try_map(u8::try_from).output();
    let _job = env.spawn("narrow").unwrap();
    assert!(output.next_timeout(Duration::ZERO).is_pending());
    input.send(7).unwrap();
    assert_eq!(next(&mut output).unwrap().unwrap(), 7);
    input.send(700).unwrap();
    assert!(next(&mut output).unwrap().unwrap_err().to_string().contains("at record 2 (700)"));
    assert!(next(&mut output).is_none());
}

#[test]
fn an_unread_output_holds_its_job_back_and_dropping_it_ends_the_job() {
    let env = env(2);
    let mut output = env.from_range(0..u64::MAX).output();
    let job = env.spawn("endless").unwrap();
    next(&mut output).unwrap().unwrap();
    eventually("the sink waits", || {
        job.metrics().operators[1]
            .subtasks
            .iter()
            .all(|it| it.backpressured > Duration::from_millis(20))
    });
    assert!(job.metrics().operators[0].records_out() < 100_000);
    drop(output);
    wait(&job).unwrap();
}

#[test]
fn dropping_the_output_ends_a_quiet_job_too() {
    for delay in 0..20 {
        let env = env(2);
        let (_input, numbers) = env.push_input::<u8>(1);
        let (output, job) = (numbers.map(|n| n).output(), env.spawn("quiet").unwrap());
        thread::sleep(Duration::from_micros(delay * 20));
        drop(output);
        wait(&job).unwrap();
    }
}

#[test]
fn a_batch_job_has_them_too() {
    let env = BatchEnvironment::new();
    let (input, numbers) = env.push_input::<u32>(8);
    let (output, job) = (numbers.map(|n| n + 1).output(), env.spawn("batch").unwrap());
    input.send_batch(vec![1, 2, 3]).unwrap();
    job.drain();
    assert_eq!(sorted(all(output).unwrap()), [2, 3, 4]);
}

#[test]
fn a_one_thread_runtime_pushes_and_awaits_without_blocking() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let test = async {
        let env = env(2).with_batch_size(4).with_queue_capacity(1);
        let (input, numbers) = env.push_input::<u64>(2);
        let mut output = numbers.map(|n| n * 2).output().into_async();
        let job = env.spawn("async").unwrap();
        // Far more than fits in between, so the producer must yield to the consumer.
        let produce = async {
            for n in 0..10_000 {
                input.send_async(n).await.unwrap();
            }
            input.send_batch_async(Vec::from_iter(10_000..20_000)).await.unwrap();
            input.close();
        };
        let consume = async {
            let mut sum = 0;
            while let Some(n) = output.recv().await {
                sum += n.unwrap();
            }
            sum
        };
        let ((), sum, result) = tokio::join!(produce, consume, job.wait_async());
        assert_eq!((sum, result.unwrap().operators[0].records_out()), (19_999 * 20_000, 20_000));
        assert_eq!(
            (input.send_async(1).await.unwrap_err().0, job.status()),
            (1, JobStatus::Finished)
        );
    };
    runtime.block_on(async { tokio::time::timeout(TIMEOUT, test).await.unwrap() });
}

#[test]
fn dropping_the_handles_of_many_jobs_frees_all_that_they_hold() {
    let token = Arc::new(());
    let jobs: Vec<_> = (0..40)
        .map(|_| {
            let (env, captured) = (env(2), Arc::clone(&token));
            let (input, tokens) = env.push_input(8);
            let mut output = tokens.map(move |it| (it, Arc::clone(&captured))).shuffle().output();
            let job = env.spawn("one of many").unwrap();
            (0..5).for_each(|_| input.send(Arc::clone(&token)).unwrap());
            next(&mut output).unwrap().unwrap();
            (input, (job, output))
        })
        .collect();
    let (inputs, rest): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    drop(rest);
    eventually("all is dropped", || Arc::strong_count(&token) == 1);
    eventually("the inputs are closed", || inputs.iter().all(|input| input.is_closed()));
}
