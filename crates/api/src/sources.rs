//! The methods of an environment that start a stream or a data set.

use std::ops::Range;

use nutkin_connectors::{Blocking, Elements, Format, Generator, Lines, ParallelIter, TextSource};
use nutkin_plan::OperatorKind::{self, SerialSource};
use nutkin_runtime::{Blueprint, Source, SourceReader};

use crate::draft::JobRef;
use crate::{BoxError, Context, Environment, Flow, Line, Mode, PushInput, Record, TextInput};

/// For guessing the number of lines from the size of a file.
const TYPICAL_LINE_BYTES: u64 = 64;

/// # Sources
#[allow(clippy::wrong_self_convention, reason = "the names are Flink's")]
impl<M: Mode> Environment<M> {
    /// Emits `elements` in order, from one subtask. They are gathered into memory now.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(1);
    /// assert_eq!(env.from_elements(["a", "b"]).execute_and_collect()?, ["a", "b"]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn from_elements<T: Record>(&self, elements: impl IntoIterator<Item = T>) -> Flow<T, M> {
        let elements = Vec::from_iter(elements);
        let count = elements.len() as u64;
        self.source(SerialSource, "Collection Source", Elements::new(elements)).sized(Some(count))
    }

    /// Emits the items of an iterator in order, from one subtask, as the job asks for them.
    ///
    /// The iterator may be endless and may block, like a channel's receiver: it runs on a thread of
    /// its own, and each item flows on at once. If the job stops early, it does not wait for a
    /// blocked iterator, which is dropped when it next returns.
    ///
    /// ```
    /// let (orders, receiver) = std::sync::mpsc::sync_channel(100);
    /// let env = nutkin::StreamEnvironment::new();
    /// let doubled = env.from_iter(receiver).map(|n: u32| n * 2).collect();
    ///
    /// let job = env.spawn("live")?;
    /// orders.send(21).unwrap();
    /// drop(orders);
    /// job.wait()?;
    /// assert_eq!(doubled.into_vec()?, [42]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn from_iter<T: Record>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
    ) -> Flow<T, M> {
        self.try_from_iter(items.into_iter().map(Ok::<T, BoxError>))
    }

    /// Like [`from_iter`](Self::from_iter), but the first error fails the job.
    ///
    /// ```
    /// # use std::io::BufRead;
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(1);
    /// let lines = env.try_from_iter(b"a\nb\n".lines());
    /// assert_eq!(lines.execute_and_collect()?, ["a", "b"]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn try_from_iter<T: Record, E: Into<BoxError> + 'static>(
        &self,
        items: impl IntoIterator<Item = Result<T, E>, IntoIter: Send + 'static>,
    ) -> Flow<T, M> {
        let items = items.into_iter().map(|item| item.map_err(Into::into));
        self.source(SerialSource, "Iterator Source", Blocking::new(items))
    }

    /// Emits the numbers of `range`. Each subtask takes an equal part, in order.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let numbers = env.from_range(1..5).collect();
    /// env.execute("range")?;
    /// assert_eq!(numbers.into_parts()?, [[1, 2], [3, 4]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn from_range(&self, range: Range<u64>) -> Flow<u64, M> {
        let count = range.end.saturating_sub(range.start);
        self.source(OperatorKind::Source, "Sequence Source", Generator::new(range, |index| index))
            .sized(Some(count))
    }

    /// Emits `generator` of each index below `count`. Each subtask takes an equal part, in order.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.generate(4, |i| i * i).execute_and_collect()?, [0, 1, 4, 9]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn generate<T: Record>(
        &self,
        count: u64,
        generator: impl Fn(u64) -> T + Send + Sync + 'static,
    ) -> Flow<T, M> {
        self.source(OperatorKind::Source, "Generator Source", Generator::new(0..count, generator))
            .sized(Some(count))
    }

    /// Emits, in each subtask, the items of the iterator that `make` gives for it.
    ///
    /// The iterator runs on the subtask's thread like any other function. For one that waits for
    /// input, use [`from_iter`](Self::from_iter).
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let numbers = env.from_parallel_iter(|it| (it.subtask_index()..6).step_by(it.parallelism()));
    /// assert_eq!(numbers.execute_and_collect()?, [0, 2, 4, 1, 3, 5]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn from_parallel_iter<T: Record, I: IntoIterator<Item = T, IntoIter: 'static>>(
        &self,
        make: impl Fn(&Context) -> I + Send + Sync + 'static,
    ) -> Flow<T, M> {
        self.source(OperatorKind::Source, "Custom Source", ParallelIter(make))
    }

    /// Emits the lines of a file, a folder, a glob or a [`TextInput`].
    ///
    /// The bytes of all the files are split evenly over the subtasks, and each emits its lines in
    /// order. A line ends at LF, CRLF or CR, and a byte order mark is dropped.
    ///
    /// A missing file keeps the job from starting. A line that is not UTF-8 is a
    /// [bad record](Flow::skip_bad_records), and one of over 64 MiB fails the job; [`TextInput`] can relax both.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("notes.txt");
    /// std::fs::write(&path, "one\r\ntwo")?;
    /// let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.read_lines(&path).execute_and_collect()?, ["one", "two"]);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    pub fn read_lines(&self, input: impl Into<TextInput>) -> Flow<Line, M> {
        self.text("Text File Source", TextSource::new(input.into(), Lines))
    }

    /// Emits a `T` for each row of CSV, from a file, a folder, a glob, a [`TextInput`] or a [`CsvInput`].
    ///
    /// Columns match a struct's fields by name, in any order, and others are ignored. Each file's header
    /// shows its separator. A row that does not fit is a [bad record](Flow::skip_bad_records).
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("orders.csv");
    /// #[derive(serde::Deserialize)]
    /// struct Order { unit_price: f64 }
    ///
    /// std::fs::write(&path, "Product;Unit Price\ntea;2.5\n")?;
    /// let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.read_csv::<Order>(&path).execute_and_collect()?[0].unit_price, 2.5);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    ///
    /// [`CsvInput`]: crate::CsvInput
    #[cfg(feature = "csv")]
    pub fn read_csv<T: serde::de::DeserializeOwned + Record>(
        &self,
        input: impl Into<crate::CsvInput>,
    ) -> Flow<T, M> {
        self.text("CSV Source", input.into().into_source())
    }

    /// Emits a `T` for each line of JSON, from a file, a folder, a glob or a [`TextInput`].
    ///
    /// Blank lines are passed over. A line that does not fit is a [bad record](Flow::skip_bad_records).
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("points.jsonl");
    /// std::fs::write(&path, "[1, 2]\n[3, 4]\n")?;
    /// let env = nutkin::StreamEnvironment::new();
    /// assert_eq!(env.read_json_lines::<(u8, u8)>(&path).execute_and_collect()?, [(1, 2), (3, 4)]);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    #[cfg(feature = "json")]
    pub fn read_json_lines<T: serde::de::DeserializeOwned + Record>(
        &self,
        input: impl Into<TextInput>,
    ) -> Flow<T, M> {
        self.text(
            "JSON Source",
            TextSource::new(input.into(), nutkin_connectors::JsonLines::default()),
        )
    }

    /// An input that the program pushes records into, and its stream, which has one subtask. It holds up to
    /// `capacity` records (at least 1) that the job has not taken yet, also before the job starts.
    ///
    /// ```
    /// let env = nutkin::StreamEnvironment::new();
    /// let (input, numbers) = env.push_input::<u32>(1024);
    /// let mut doubled = numbers.map(|n| n * 2).output();
    /// let job = env.spawn("doubler")?;
    ///
    /// input.send(21)?;
    /// assert_eq!(doubled.next().transpose()?, Some(42));
    /// input.close();
    /// job.wait()?;
    /// assert_eq!(input.send(5).unwrap_err().0, 5);
    /// # Ok::<(), nutkin::BoxError>(())
    /// ```
    pub fn push_input<T: Record>(&self, capacity: usize) -> (PushInput<T>, Flow<T, M>) {
        let (input, source) = PushInput::new(capacity);
        (input, self.source(SerialSource, "Push Input", source))
    }

    /// Emits the records of a [`Source`] of your own, which has an example. Its reader can report
    /// [bad records](Context::bad_record).
    pub fn add_source<S: Source>(&self, source: S) -> Flow<<S::Reader as SourceReader>::Record, M> {
        self.source(OperatorKind::Source, "Custom Source", source)
            .failing_on::<String>()
            .in_family_of::<S>()
    }

    fn text<F: Format>(&self, name: &str, source: TextSource<F>) -> Flow<F::Record, M> {
        let bytes = M::IS_BATCH.then(|| source.bytes()).flatten();
        let (kind, name) =
            source.serial_name().map_or((OperatorKind::Source, name), |it| (SerialSource, it));
        let lines = bytes.map(|bytes| bytes.div_ceil(TYPICAL_LINE_BYTES));
        self.source(kind, name, source).sized(lines).failing_on::<String>()
    }

    pub(crate) fn source<T: Record>(
        &self,
        kind: OperatorKind,
        name: &str,
        source: impl Source<Reader: SourceReader<Record = T>>,
    ) -> Flow<T, M> {
        let job = JobRef::current(&self.draft);
        let operator = job.add::<T>(kind, name, Vec::new(), Blueprint::source(source).into());
        Flow::output_of(job, operator)
    }
}
