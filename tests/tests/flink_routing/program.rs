//! Builds a job from its description in the vocabulary of `README-routing.md`.

use std::collections::HashMap;
use std::time::Duration;

use nutkin::{
    BoxError, Collected, Collector, CountWindows, DataStream, KeyContext, KeySelector,
    KeyedProcessFunction, KeyedStream, OutputTag, ProcessFunction, StreamEnvironment, TimeWindows,
    WatermarkStrategy, WindowedStream, Windowing,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Program {
    pub parallelism: usize,
    max_parallelism: Option<usize>,
    chaining: Option<bool>,
    /// Changes neither routing nor plans.
    #[serde(rename = "checkpointMs")]
    _checkpoint_ms: Option<u64>,
    steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    id: String,
    op: Op,
    #[serde(default)]
    inputs: Vec<String>,
    parallelism: Option<usize>,
    name: Option<String>,
    #[serde(default)]
    options: Options,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Op {
    Source,
    FromElements,
    Map,
    FlatMap,
    Filter,
    Process,
    Reduce,
    Watermarks,
    Window,
    CountWindow,
    SideOutput,
    Union,
    CoMap,
    Forward,
    Rebalance,
    Rescale,
    Shuffle,
    Broadcast,
    Global,
    Custom,
    KeyBy,
    Sink,
    Print,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    first: i64,
    count: i64,
    channel: Option<i64>,
    #[serde(flatten)]
    key: KeySpec,
    chain: Option<Chain>,
    slot_sharing_group: Option<String>,
    max_parallelism: Option<usize>,
    size: u64,
    size_ms: u64,
    slide_ms: Option<u64>,
    tag: Option<String>,
    late_tag: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Chain {
    Disable,
    StartNew,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct KeySpec {
    r#mod: Option<i64>,
    r#type: Option<String>,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub enum Key {
    Long(i64),
    Text(String),
}

impl KeySpec {
    pub fn of(&self, record: &Record) -> Key {
        let number = self.r#mod.map_or(record.value, |modulus| record.value % modulus);
        if self.r#type.as_deref() == Some("string") {
            Key::Text(format!("k{number}"))
        } else {
            Key::Long(number)
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Record {
    pub value: i64,
    /// Counts the subtasks of all the sources, in order.
    pub sender: usize,
}

#[derive(Clone)]
struct Stream {
    records: DataStream<Record>,
    key: Option<KeySpec>,
    /// The slot sharing group of its operators, unless they differ.
    group: Option<String>,
}

impl Stream {
    fn keyed(self) -> KeyedStream<Record, impl KeySelector<Record, Key = Key>> {
        let key = self.key.expect("the description keys this stream");
        self.records.key_by(move |record| key.of(record))
    }
}

pub struct Job {
    pub env: StreamEnvironment,
    /// Per sender, the position of its source among the sources.
    pub source_of_sender: Vec<usize>,
    /// Each `sink`, with the key of its input.
    pub sinks: Vec<(Collected<Record>, Option<KeySpec>)>,
}

/// The program has a partitioner straight after `keyBy`. In nutkin that does not compile, which a
/// `compile_fail` test on `key_by` shows.
#[derive(Debug)]
pub struct DoesNotCompile;

struct PassThrough;

impl ProcessFunction<Record> for PassThrough {
    type Out = Record;

    fn process(&mut self, record: Record, out: &mut Collector<Record>) -> Result<(), BoxError> {
        out.collect(record);
        Ok(())
    }
}

impl KeyedProcessFunction<Key, Record> for PassThrough {
    type Out = Record;

    fn process(
        &mut self,
        record: Record,
        _: &mut KeyContext<Key>,
        out: &mut Collector<Record>,
    ) -> Result<(), BoxError> {
        out.collect(record);
        Ok(())
    }
}

fn tag(name: &str) -> OutputTag<Record> {
    OutputTag::new(name.to_owned().leak())
}

/// A window whose results are records again, in one operator as in Flink.
fn reduced(
    mut windowed: WindowedStream<Record, impl KeySelector<Record>, impl Windowing<Record>>,
    step: &Step,
) -> DataStream<Record> {
    if let Some(name) = &step.options.late_tag {
        windowed = windowed.side_output_late_data(tag(name));
    }
    windowed.process(|window, out| {
        out.collect(Record {
            value: window.value.iter().map(|it| it.value).sum(),
            ..window.value[0]
        });
    })
}

/// Makes a step's settings on a stream or a sink.
macro_rules! configured {
    ($operator:expr, $step:expr, $leaves_group:expr) => {{
        let (mut operator, step): (_, &Step) = ($operator, $step);
        if let Some(name) = &step.name {
            operator = operator.name(name);
        }
        if let Some(parallelism) = step.parallelism {
            operator = operator.parallelism(parallelism);
        }
        if let Some(max_parallelism) = step.options.max_parallelism {
            operator = operator.max_parallelism(max_parallelism);
        }
        // Exception: nutkin has no slots. All that a change of group does to a plan is break a chain.
        match (step.options.chain, $leaves_group) {
            (Some(Chain::Disable), _) => operator.disable_chaining(),
            (Some(Chain::StartNew), _) | (None, true) => operator.start_new_chain(),
            (None, false) => operator,
        }
    }};
}

impl Program {
    pub fn build(&self) -> Result<Job, DoesNotCompile> {
        let mut env = nutkin_tests::env(self.parallelism);
        if let Some(max_parallelism) = self.max_parallelism {
            env = env.with_max_parallelism(max_parallelism);
        }
        if self.chaining == Some(false) {
            env = env.without_chaining();
        }
        let mut job = Job { env, source_of_sender: Vec::new(), sinks: Vec::new() };
        let mut streams = HashMap::<&str, Stream>::new();
        for step in &self.steps {
            let inputs = step.inputs.iter().map(|id| streams[id.as_str()].clone()).collect();
            streams.extend(job.add(step, inputs)?.map(|stream| (step.id.as_str(), stream)));
        }
        Ok(job)
    }
}

impl Job {
    fn add(&mut self, step: &Step, inputs: Vec<Stream>) -> Result<Option<Stream>, DoesNotCompile> {
        let inherited = inputs.first().and_then(|first| first.group.clone());
        let inherited =
            inherited.filter(|group| inputs.iter().all(|it| it.group.as_ref() == Some(group)));
        let own = step.options.slot_sharing_group.clone();
        let group = own.map_or(inherited.clone(), |own| (own != "default").then_some(own));
        let leaves_group = group != inherited;
        let stream = |records, key| Ok(Some(Stream { records, key, group: group.clone() }));

        let mut inputs = inputs.into_iter();
        let Some(input) = inputs.next() else {
            return stream(configured!(self.source(step), step, false), None);
        };
        let partitioned =
            |partition: &dyn Fn(DataStream<Record>) -> DataStream<Record>| match input.key {
                Some(_) => Err(DoesNotCompile),
                None => stream(partition(input.records.clone()), None),
            };
        let channel = step.options.channel;
        let operator = match step.op {
            Op::Forward => return partitioned(&DataStream::forward),
            Op::Rebalance => return partitioned(&DataStream::rebalance),
            Op::Rescale => return partitioned(&DataStream::rescale),
            Op::Shuffle => return partitioned(&DataStream::shuffle),
            Op::Broadcast => return partitioned(&DataStream::broadcast),
            Op::Global => return partitioned(&DataStream::global),
            Op::Custom => {
                let pick = move |it: &Record, channels| {
                    channel.unwrap_or(it.value % channels as i64) as usize
                };
                return partitioned(&|records| records.partition_custom(pick));
            }
            Op::KeyBy => {
                let key = Some(step.options.key.clone());
                return stream(Stream { key: key.clone(), ..input }.keyed().unkeyed(), key);
            }
            Op::Union => {
                return stream(inputs.fold(input.records, |all, it| all.union(it.records)), None);
            }
            Op::Sink => {
                let sink = configured!(input.records.collect().name("Unnamed"), step, leaves_group);
                self.sinks.push((sink, input.key));
                return Ok(None);
            }
            Op::Print => {
                configured!(input.records.print(), step, leaves_group);
                return Ok(None);
            }
            Op::Map => input.records.map(|record| record),
            Op::FlatMap => input.records.flat_map(|record| [record]),
            Op::Filter => input.records.filter(|_| true),
            Op::Process if input.key.is_some() => input.keyed().keyed_process(|_| PassThrough),
            Op::Watermarks => {
                input.records.assign_timestamps(|it| it.value, WatermarkStrategy::ascending())
            }
            Op::SideOutput => {
                let tag = tag(step.options.tag.as_ref().expect("a side output has a tag"));
                return stream(input.records.side_output(tag), None);
            }
            Op::CountWindow => {
                reduced(input.keyed().window(CountWindows::tumbling(step.options.size)), step)
            }
            Op::Window => {
                let size = Duration::from_millis(step.options.size_ms);
                let windows = TimeWindows::sliding(
                    size,
                    step.options.slide_ms.map_or(size, Duration::from_millis),
                );
                match input.key {
                    Some(_) => reduced(input.keyed().window(windows), step),
                    None => reduced(input.records.window_all(windows), step),
                }
            }
            Op::Process => input.records.process(|| PassThrough),
            Op::Reduce => input.keyed().reduce(|total, record| total.value += record.value),
            Op::CoMap => {
                let second = inputs.next().expect("coMap has two inputs").records;
                input.records.connect(second).map(|record| record, |record| record)
            }
            op => panic!("{op:?} cannot be built with an input"),
        };
        stream(configured!(operator, step, leaves_group), None)
    }

    fn source(&mut self, step: &Step) -> DataStream<Record> {
        let Options { first, count, .. } = step.options;
        let first_sender = self.source_of_sender.len();
        let records_of = move |subtask: usize| {
            let (first, sender) = (first + 1000 * subtask as i64, first_sender + subtask);
            (0..count as u64).map(move |i| Record { value: first + i as i64, sender })
        };
        let (records, subtasks) = match step.op {
            Op::FromElements => (self.env.from_elements(records_of(0)), 1),
            Op::Source => (
                self.env.from_parallel_iter(move |context| records_of(context.subtask_index())),
                step.parallelism.unwrap_or(self.env.parallelism()),
            ),
            op => panic!("{op:?} needs an input"),
        };
        let position = self.source_of_sender.last().map_or(0, |last| last + 1);
        self.source_of_sender.extend(vec![position; subtasks]);
        records
    }
}
