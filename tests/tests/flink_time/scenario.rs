//! A scenario of the reference, and where nutkin differs from it on purpose.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Deserialize)]
pub struct Scenario {
    pub name: String,
    pub operator: Operator,
    pub input: Vec<Item>,
    output: Vec<Value>,
    late: Vec<Value>,
    output_watermarks: Option<Vec<Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Operator {
    #[serde(alias = "tumbling")]
    Sliding {
        size: u64,
        slide: Option<u64>,
        #[serde(default)]
        offset: i64,
        #[serde(default)]
        allowed_lateness: u64,
    },
    Session {
        gap: u64,
        #[serde(default)]
        allowed_lateness: u64,
    },
    Count {
        size: u64,
        slide: Option<u64>,
    },
    Process(Rules),
    IntervalJoin {
        lower: i64,
        upper: i64,
        lower_inclusive: bool,
        upper_inclusive: bool,
    },
    WindowJoin {
        window: Box<Operator>,
        allowed_lateness: u64,
    },
}

#[derive(Clone, Debug, Deserialize)]
pub struct Rules {
    pub emit_records: bool,
    pub clear_on_timer: bool,
    pub on_timer: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Rule {
    pub at: i64,
    pub timers: Vec<TimerChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimerChange {
    pub register: Option<i64>,
    pub delete: Option<i64>,
}

/// A record or a watermark.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    side: Option<String>,
    pub key: String,
    pub ts: i64,
    pub value: i64,
    pub timers: Vec<TimerChange>,
    pub watermark: Option<i64>,
}

impl Item {
    pub fn is_right(&self) -> bool {
        self.side.as_deref() == Some("right")
    }

    pub fn as_late(&self, after: Value) -> Value {
        let mut late =
            json!({ "after": after, "key": self.key, "ts": self.ts, "value": self.value });
        if let Some(side) = &self.side {
            late["side"] = json!(side);
        }
        late
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub output: Vec<Value>,
    pub late: Vec<Value>,
    pub watermarks: Option<Vec<Value>>,
}

impl Outcome {
    /// The order of different keys after one item means nothing, and that of one key only if it `keeps_order`.
    pub fn sorted(mut self, keeps_order: bool) -> Self {
        for results in [&mut self.output, &mut self.late] {
            results.sort_by_key(|it| {
                let rest = ["ts", "left", "right", "value"]
                    .map(|field| it[field].as_i64().filter(|_| !keeps_order));
                (it["after"].as_u64().unwrap_or(u64::MAX), it["key"].to_string(), rest)
            });
        }
        self
    }
}

impl Scenario {
    pub fn flinks(&self) -> Outcome {
        Outcome {
            output: self.output.clone(),
            late: self.late.clone(),
            watermarks: self.output_watermarks.clone(),
        }
    }

    /// The records after each key's last multiple of `slide`.
    pub fn left_over(&self, slide: u64) -> Vec<Value> {
        let records: Vec<_> = self.input.iter().filter(|it| it.watermark.is_none()).collect();
        let count =
            |key: &str, records: &[&Item]| records.iter().filter(|it| it.key == key).count() as u64;
        let is_left_over = |&(index, it): &(usize, &&Item)| {
            count(&it.key, &records[..index]) >= count(&it.key, &records) / slide * slide
        };
        records
            .iter()
            .enumerate()
            .filter(is_left_over)
            .map(|(_, it)| it.as_late(json!("end")))
            .collect()
    }

    /// The pairs of an interval join whose second record comes exactly at the watermark, which is also
    /// the bound of the first, and which Flink's results lack.
    pub fn pairs_that_flink_misses(&self) -> Vec<Value> {
        let Operator::IntervalJoin { lower, upper, lower_inclusive, upper_inclusive } =
            self.operator
        else {
            return Vec::new();
        };
        let (lower, upper) =
            (lower + i64::from(!lower_inclusive), upper - i64::from(!upper_inclusive));
        let (mut watermarks, mut kept, mut missed) =
            ([i64::MIN; 2], Vec::<&Item>::new(), Vec::new());
        for (after, item) in self.input.iter().enumerate() {
            let watermark = watermarks[0].min(watermarks[1]);
            if let Some(new) = item.watermark {
                let own = &mut watermarks[usize::from(item.is_right())];
                *own = new.max(*own);
            } else if item.ts >= watermark {
                let others =
                    kept.iter().filter(|it| it.key == item.key && it.is_right() != item.is_right());
                for &other in others.filter(|_| item.ts == watermark) {
                    let (left, right, bound) =
                        if item.is_right() { (other, item, upper) } else { (item, other, -lower) };
                    let ts = left.ts.max(right.ts);
                    let pair = json!({ "after": after, "key": item.key, "left": left.value, "right": right.value, "ts": ts });
                    let is_near = (lower..=upper).contains(&(right.ts - left.ts));
                    if is_near
                        && other.ts + bound.max(0) == watermark
                        && !self.output.contains(&pair)
                    {
                        missed.push(pair);
                    }
                }
                kept.push(item);
            }
        }
        missed
    }
}
