//! The latency job on Timely Dataflow. `SETTING` is what an idle worker does: `park` or `spin`.

use std::sync::Mutex;
use std::sync::mpsc::{TryRecvError, sync_channel};

use peers::latency::{Arrivals, CAPACITY, Nanos, PARALLELISM, measure, setting};
use peers::record;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::vec::Input;
use timely::dataflow::operators::{Exchange, Operator};
use timely::worker::ProgressMode;

fn main() {
    let longest_park = match setting().as_str() {
        "park" => None,
        "spin" => Some(std::time::Duration::ZERO),
        other => panic!("no such setting: {other}"),
    };
    let (sender, receiver) = sync_channel::<Vec<Nanos>>(CAPACITY);
    let receiver = Mutex::new(receiver);
    let mut config = timely::Config::process(PARALLELISM);
    config.worker = config.worker.progress_mode(ProgressMode::Eager);
    let workers = timely::execute(config, move |worker| {
        let mut input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, records) = scope.new_input::<Nanos>();
            let mut arrivals = Arrivals::default();
            let shuffled = records.exchange(|&due| record(due) >> 32);
            let shuffled = shuffled.exchange(|&due| record(record(due)) >> 32);
            shuffled.sink(Pipeline, "arrivals", move |(input, _)| {
                input.for_each(|_, batch| batch.iter().for_each(|&due| arrivals.note(due)));
            });
            input
        });
        if worker.index() == 0 {
            let receiver = receiver.lock().expect("no holder panics");
            loop {
                match receiver.try_recv() {
                    Ok(mut due) => {
                        input.send_batch(&mut due);
                        receiver.try_iter().for_each(|mut due| input.send_batch(&mut due));
                        // The end of an epoch is what flushes the first exchange.
                        input.advance_to(input.time() + 1);
                        worker.step();
                    }
                    Err(TryRecvError::Empty) => _ = worker.step_or_park(longest_park),
                    Err(TryRecvError::Disconnected) => break,
                }
            }
        }
        drop(input);
        while worker.step_or_park(longest_park) {}
    });
    let workers = workers.expect("workers start");
    let reader = workers.guards()[0].thread().clone();
    let send = move |due| {
        sender.send(due).expect("the job runs");
        reader.unpark();
    };
    measure(send, || {
        workers.guards()[0].thread().unpark(); // to see that the input has ended
        drop(workers);
    });
}
