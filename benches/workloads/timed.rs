//! The Nexmark queries and the sliding sums.

use std::time::Duration;

use nutkin::{
    BoxError, Collector, DataStream, Either, KeyContext, KeyedProcessFunction, ListState, Record,
    State, StreamEnvironment, TimeWindows, ValueState, WatermarkStrategy, Windowed,
};

use crate::peers::timed::{
    self, Address, Bid, Event, Q5_SLIDE, SESSION_GAP, SLIDE, WINDOW, digest,
};
use crate::peers::{Run, Word};
use crate::sum;

pub fn build(env: &StreamEnvironment, run: &Run) {
    let millis = Duration::from_millis;
    if let Some(size) = timed::sliding_size(&run.workload) {
        let count = run.records();
        let readings = env.from_parallel_iter(move |it| {
            timed::readings(count, it.subtask_index() as u64, it.parallelism() as u64)
        });
        let sums = ascending(readings, |it| it.2)
            .key_by(|it| it.0)
            .window(TimeWindows::sliding(millis(size), millis(SLIDE)))
            .sum(|it| it.1);
        return sum(sums, |it| digest([it.key, it.window.end as u64, it.value]));
    }

    let shares = run.events.clone();
    let events = env.from_parallel_iter(move |it| shares[it.subtask_index()]);
    let tumbling = TimeWindows::tumbling(millis(WINDOW));
    match run.workload.as_str() {
        "q1" => sum(events.filter_map(timed::q1), digest),
        "q2" => sum(events.filter_map(timed::q2), digest),
        "q3" => {
            // As on the peers, one pass over the events picks both.
            let pick = |event| {
                timed::q3_person(event)
                    .map(Either::Left)
                    .or_else(|| timed::q3_auction(event).map(Either::Right))
            };
            let picked = events.filter_map(pick);
            let persons = picked.clone().filter_map(Either::left).key_by(|it| it.0);
            let auctions = picked.filter_map(Either::right).key_by(|it| it.0);
            let joined = persons.connect(auctions).keyed_process(|states| SellerJoin {
                address: states.value("address"),
                waiting: states.list("waiting auctions"),
            });
            sum(joined, |(address, auction)| timed::q3_digest(&address, auction));
        }
        "q5" => q5(bids(events, |bid| bid.auction as u64)),
        "q7" => sum(highest(bids(events, timed::q7_rank), tumbling, |bid| bid.1), |it| {
            digest([it.window.end as u64, it.value.0, it.value.1, it.value.2])
        }),
        "q8" => {
            let mention = |event| {
                let person =
                    timed::person(event).map(|it| (it.date_time, it.id, Some(Word::new(&it.name))));
                person.or_else(|| timed::auction(event).map(|it| (it.date_time, it.seller, None)))
            };
            let mentions = ascending(events.filter_map(mention), |it| it.0);
            let persons = mentions.clone().filter_map(|(_, id, name)| Some((id as u64, name?)));
            let sellers = mentions.filter_map(|(_, id, name)| name.is_none().then_some(id as u64));
            let (persons, sellers) = (persons.key_by(|it| it.0), sellers.key_by(|seller| *seller));
            let new_sellers = persons.connect(sellers).window(tumbling).co_group(|both, out| {
                let (mut persons, auctions) = both.value;
                if let Some(person) = persons.pop().filter(|_| !auctions.is_empty()) {
                    out.collect((person, both.window.start));
                }
            });
            sum(new_sellers, |((id, name), start)| digest([id, timed::text(&name), start as u64]));
        }
        _ => {
            let bidders =
                bids(events, |bid| bid.bidder as u64).map(|bid| bid.1).key_by(|bidder| *bidder);
            let sessions = bidders.window(TimeWindows::session(millis(SESSION_GAP))).count();
            sum(sessions, |it| {
                digest([it.key, it.value, it.window.start as u64, it.window.end as u64])
            });
        }
    }
}

/// Takes the time and the auction of each bid.
pub fn q5(bids: DataStream<(u64, u64)>) {
    let (size, slide) = (Duration::from_millis(WINDOW), Duration::from_millis(Q5_SLIDE));
    let counts = bids.key_by(|bid| bid.1).window(TimeWindows::sliding(size, slide)).count();
    let hottest = highest(counts, TimeWindows::tumbling(slide), |it| (it.value, it.key));
    sum(hottest, |it| digest([it.window.end as u64, it.value.0, it.value.1]));
}

/// The time and `part` of each bid.
fn bids<T: Record>(
    events: DataStream<&'static Event>,
    part: impl Fn(&Bid) -> T + Send + Sync + 'static,
) -> DataStream<(u64, T)> {
    ascending(
        events.filter_map(move |event| timed::bid(event).map(|bid| (bid.date_time, part(bid)))),
        |it| it.0,
    )
}

pub fn ascending<T: Record>(
    stream: DataStream<T>,
    time: impl Fn(&T) -> u64 + Send + Sync + 'static,
) -> DataStream<T> {
    stream.assign_timestamps(move |record| time(record) as i64, WatermarkStrategy::ascending())
}

/// The highest `rank` in each window.
fn highest<T: Record, R: State + Ord + Copy + Default>(
    stream: DataStream<T>,
    windows: TimeWindows,
    rank: impl Fn(T) -> R + Send + Sync + 'static,
) -> DataStream<Windowed<(), R>> {
    let raise = |highest: &mut R, rank: R| {
        if rank > *highest {
            *highest = rank
        }
    };
    stream.window_all(windows).fold(R::default, move |highest, it| raise(highest, rank(it)), raise)
}

/// Pairs a person's address with each of their auctions, whichever comes first.
struct SellerJoin {
    address: ValueState<Address>,
    waiting: ListState<u64>,
}

impl KeyedProcessFunction<u64, Either<(u64, Address), (u64, u64)>> for SellerJoin {
    type Out = (Address, u64);

    fn process(
        &mut self,
        record: Either<(u64, Address), (u64, u64)>,
        _: &mut KeyContext<u64>,
        out: &mut Collector<Self::Out>,
    ) -> Result<(), BoxError> {
        match record {
            Either::Left((_, address)) => {
                self.waiting
                    .take()
                    .into_iter()
                    .for_each(|auction| out.collect((address.clone(), auction)));
                self.address.set(address);
            }
            Either::Right((_, auction)) => match self.address.get() {
                Some(address) => out.collect((address, auction)),
                None => self.waiting.push(auction),
            },
        }
        Ok(())
    }
}
