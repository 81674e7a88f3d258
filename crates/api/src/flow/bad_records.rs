//! What becomes of records that a parser or a function cannot handle.

use nutkin_plan::{BadRecords, DEAD_LETTERS, Operator, RecordType};

use super::{DataStream, Flow};
use crate::{DeadLetter, Mode, Record};

/// # Bad records
///
/// A record is bad if a source cannot parse it, or if a function that transforms single records returns an
/// error for it. By default that fails the job, with the record's position.
/// Each method here changes that for the operator that was just added. A panic always fails the job.
impl<T: Record, M: Mode> Flow<T, M> {
    /// Leaves bad records out. They are logged, and counted in the job's result and metrics.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let numbers = env.from_elements(["7", "x"]).try_map(str::parse::<u8>).skip_bad_records().collect();
    /// assert_eq!(env.execute("numbers")?.bad_records(), 1);
    /// assert_eq!(numbers.into_vec()?, [7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn skip_bad_records(self) -> Self {
        self.set_policy("skip_bad_records", BadRecords::Skip, None);
        self
    }

    /// Says that single records can fail in the operator that was just added, which gets them as `In`.
    pub(crate) fn failing_on<In: Record>(self) -> Self {
        self.configure("bad records", |operator| operator.fails_on = Some(RecordType::of::<In>()))
    }

    fn set_policy(&self, setting: &'static str, policy: BadRecords, original: Option<RecordType>) {
        self.try_configure(setting, |operator: &mut Operator| {
            match (operator.fails_on, original) {
                (None, _) => Err(format!(
                    "`{setting}` follows it, but it is no parser or fallible transformation"
                )),
                (Some(own), Some(asked)) if own.id != asked.id => {
                    Err(format!("its dead letters hold `{}`, and not `{}`\nhelp: call `{setting}` straight after the operator that it is meant for", own.name, asked.name))
                }
                _ if ![BadRecords::Fail, policy].contains(&operator.bad_records) => {
                    Err("its bad records cannot both be skipped and be dead letters".to_owned())
                }
                _ => {
                    operator.bad_records = policy;
                    Ok(())
                }
            }
        });
    }
}

impl<T: Record> DataStream<T> {
    /// The bad records, each with its error and position. They are counted too.
    ///
    /// `Original` is `String` for a source, and otherwise the type of the operator's input. Each record
    /// is then cloned before the function takes it.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let numbers = env.from_elements(["7", "x"]).try_map(str::parse::<u8>);
    /// let rejected = numbers.dead_letters::<&str>().collect();
    /// assert_eq!(numbers.execute_and_collect()?, [7]);
    ///
    /// let letter = &rejected.into_vec()?[0];
    /// assert_eq!((letter.original, &*letter.error), ("x", "invalid digit found in string"));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn dead_letters<Original: Record + Clone>(&self) -> DataStream<DeadLetter<Original>> {
        self.set_policy("dead_letters", BadRecords::DeadLetter, Some(RecordType::of::<Original>()));
        let edge = &self.edges[0];
        edge.job.allow_side_output::<DeadLetter<Original>>(
            edge.input.from,
            DEAD_LETTERS,
            |blueprint, _| {
                blueprint.allow_dead_letters::<Original>();
            },
        );
        DataStream::side_output_of(edge, DEAD_LETTERS)
    }
}
