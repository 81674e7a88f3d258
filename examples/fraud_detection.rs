//! Finds accounts on which a tiny payment, which tests a stolen card, is followed within a minute by a
//! large one.

use nutkin::{
    BoxError, Collector, KeyContext, KeyedProcessFunction, StreamEnvironment, Timer, Timestamp,
    ValueState, WatermarkStrategy,
};

const TINY_CENTS: u64 = 100;
const LARGE_CENTS: u64 = 50_000;
const MINUTE: i64 = 60_000;

struct Payment {
    account: u32,
    cents: u64,
    time: Timestamp,
}

struct FraudDetector {
    /// Set while the account's last payment was tiny.
    suspect_until: ValueState<Timestamp>,
}

impl KeyedProcessFunction<u32, Payment> for FraudDetector {
    type Out = String;

    fn process(
        &mut self,
        Payment { account, cents, time }: Payment,
        ctx: &mut KeyContext<u32>,
        out: &mut Collector<String>,
    ) -> Result<(), BoxError> {
        if let Some(until) = self.suspect_until.take() {
            ctx.delete_event_time_timer(until);
            // The watermark trails the records, so the timer may not have fired yet.
            if cents > LARGE_CENTS && time <= until {
                out.collect(format!(
                    "account {account}: {cents} cents at {} s, after a test",
                    time / 1000
                ));
            }
        }
        if cents < TINY_CENTS {
            self.suspect_until.set(time + MINUTE);
            ctx.register_event_time_timer(time + MINUTE);
        }
        Ok(())
    }

    /// Forgets an account that has gone quiet, so that it takes no memory.
    fn on_timer(
        &mut self,
        _: Timer,
        _: &mut KeyContext<u32>,
        _: &mut Collector<String>,
    ) -> Result<(), BoxError> {
        self.suspect_until.clear();
        Ok(())
    }
}

fn main() -> Result<(), nutkin::Error> {
    // The account, the cents and the second.
    let payments = [
        (1, 1_299, 0),
        (2, 49, 5),
        (3, 99, 10),
        (4, 15, 12),
        (4, 2_500, 20),
        (3, 87_000, 31),
        (4, 61_000, 40),
        (1, 120_000, 55),
        (2, 74_900, 90),
    ];
    let env = StreamEnvironment::new();
    env.from_elements(payments.map(|(account, cents, second)| Payment {
        account,
        cents,
        time: second * 1000,
    }))
    .assign_timestamps(|payment| payment.time, WatermarkStrategy::ascending())
    .key_by(|payment| payment.account)
    .keyed_process(|states| FraudDetector { suspect_until: states.value("suspect until") })
    .name("Fraud Detector")
    .print_display()
    .parallelism(1);
    env.execute("Fraud Detection").map(drop)
}
