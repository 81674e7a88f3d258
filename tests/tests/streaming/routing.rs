//! What partitioners promise beyond Flink's reference results, at sizes that fill batches.

use nutkin::{ChannelSelector, ChannelSetup, DataStream};
use nutkin_tests::{collect, env, run};

const EACH: u64 = 60_000;

/// What each of `receivers` gets when two senders emit `EACH` numbers each.
fn received(receivers: usize, route: fn(DataStream<u64>) -> DataStream<u64>) -> Vec<Vec<u64>> {
    let env = env(receivers);
    let parts = route(env.from_range(0..2 * EACH).parallelism(2)).collect();
    run(&env).unwrap();
    let parts = parts.into_parts().unwrap();
    for (part, sender) in parts.iter().flat_map(|part| [(part, 0), (part, 1)]) {
        assert!(
            part.iter().filter(|&n| n / EACH == sender).is_sorted(),
            "a channel keeps its order"
        );
    }
    parts
}

fn assert_placed(parts: &[Vec<u64>], receiver_of: impl Fn(u64) -> u64) {
    assert_eq!(parts.concat().len() as u64, 2 * EACH);
    for (receiver, part) in (0..).zip(parts) {
        assert!(part.iter().all(|&n| receiver_of(n) == receiver));
    }
}

#[test]
fn each_record_goes_where_its_partitioner_says() {
    for p in [1, 2, 3, 6, 40] {
        let n_p = p as u64;
        assert_placed(&received(p, DataStream::rebalance), |n| (n / EACH + n % EACH) % n_p);
        assert_placed(&received(p, DataStream::global), |_| 0);
        assert_placed(&received(p, |it| it.partition_custom(|n, p| *n as usize / 777 % p)), |n| {
            n / 777 % n_p
        });
        assert!(
            received(p, DataStream::broadcast).iter().all(|part| part.len() as u64 == 2 * EACH)
        );

        let by_key = received(p, |it| it.key_by(|n| n % 1000).unkeyed());
        let owners =
            Vec::from_iter((0..1000).map(|key| {
                by_key.iter().position(|it| it.iter().take(2000).any(|n| n % 1000 == key))
            }));
        assert_placed(&by_key, |n| owners[n as usize % 1000].unwrap() as u64);
    }
}

#[test]
fn shuffle_is_even_unpatterned_and_the_same_in_each_run() {
    let receivers = |parts: Vec<Vec<u64>>| {
        let mut receivers = vec![0; 2 * EACH as usize];
        (0..).zip(parts).for_each(|(receiver, part)| {
            part.iter().for_each(|&n| receivers[n as usize] = receiver)
        });
        receivers
    };
    let first: Vec<usize> = receivers(received(4, DataStream::shuffle));
    assert_eq!(first, receivers(received(4, DataStream::shuffle)));
    for distance in [1, 2, 512, EACH as usize] {
        let mut pairs = [0; 16];
        first.iter().zip(&first[distance..]).for_each(|(a, b)| pairs[a * 4 + b] += 1);
        let even = (first.len() - distance) / 16;
        assert!(
            pairs.iter().all(|count| even.abs_diff(*count) < even / 10),
            "{distance}: {pairs:?}"
        );
    }
}

#[derive(Clone, Default)]
struct OwnSelector {
    broadcasts: bool,
    channel: usize,
}

impl ChannelSelector<u64> for OwnSelector {
    fn setup(&mut self, setup: &ChannelSetup) {
        self.channel = setup.channels - 1 - setup.sender;
    }

    fn select_channel(&mut self, _: &u64) -> usize {
        self.channel
    }

    fn is_broadcast(&self) -> bool {
        self.broadcasts
    }
}

#[test]
fn each_sender_sets_up_its_own_selector() {
    assert_placed(&received(3, |it| it.partition_with(OwnSelector::default())), |n| 2 - n / EACH);
}

#[test]
fn a_selector_can_broadcast() {
    let env = env(3);
    let copies =
        env.from_elements([7]).partition_with(OwnSelector { broadcasts: true, channel: 0 });
    assert_eq!(collect(&env, copies).unwrap(), [7, 7, 7]);
}

#[test]
fn records_of_no_size_and_records_larger_than_a_batch_travel() {
    let env = env(2);
    assert_eq!(collect(&env, env.generate(100_000, |_| ()).shuffle()).unwrap().len(), 100_000);
    let large =
        env.generate(9, |n| [n as u8; 70_000]).rebalance().map(|bytes| u64::from(bytes[69_999]));
    assert_eq!(collect(&env, large).unwrap().iter().sum::<u64>(), 36);
}
