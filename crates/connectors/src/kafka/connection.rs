//! Makes librdkafka's clients, and turns what they report into logs and errors.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use nutkin_runtime::BoxError;
use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaConfRes;

use super::secrets::{Properties, is_secret};

/// How often a thread that waits for Kafka looks whether it should go on.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// What an input and an output have in common.
#[derive(Clone, Debug)]
pub(super) struct Connection {
    pub(super) brokers: String,
    pub(super) topic: String,
    pub(super) properties: Properties,
    pub(super) timeout: Duration,
}

impl Connection {
    pub(super) fn new(brokers: String, topic: String) -> Self {
        Self { brokers, topic, properties: Properties::default(), timeout: Duration::from_secs(30) }
    }

    /// Within the range that librdkafka takes for all that the timeout sets.
    pub(super) fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout.clamp(Duration::from_millis(100), Duration::from_mins(15));
    }

    /// Fails if the program has set one of these properties, each of which comes with the reason.
    pub(super) fn refuse(&self, reserved: &[(&[&str], &str)]) -> Result<(), BoxError> {
        let everywhere =
            (&["bootstrap.servers", "metadata.broker.list"][..], "give the brokers to `new`");
        for name in self.properties.0.keys() {
            // librdkafka takes a topic's properties with or without this prefix.
            let plain = name.strip_prefix("topic.").unwrap_or(name);
            if let Some((_, why)) =
                reserved.iter().chain([&everywhere]).find(|it| it.0.contains(&plain))
            {
                return Err(format!("the Kafka property {name:?} cannot be set: {why}").into());
            }
        }
        Ok(())
    }

    /// A client with the program's properties over `defaults`, and `fixed` over those.
    pub(super) fn client<C: FromClientConfigAndContext<Listener>>(
        &self,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> Result<C, BoxError> {
        let common = [
            ("bootstrap.servers", &*self.brokers),
            ("client.id", "nutkin"),
            ("allow.auto.create.topics", "false"),
        ];
        let own = self.properties.0.iter().map(|(name, value)| (&**name, &**value));
        let all = common.iter().chain(defaults).copied().chain(own).chain(fixed.iter().copied());
        let mut config = ClientConfig::from_iter(all.map(|it| (it.0.to_owned(), it.1.to_owned())));
        let listener = Listener {
            connection: self.clone(),
            last_error: Mutex::default(),
            undelivered: OnceLock::new(),
        };
        // The subscriber of `tracing` is the one to filter.
        config.set_log_level(RDKafkaLogLevel::Debug).create_with_context(listener).map_err(
            |error| {
                // rdkafka's own text for a bad property has its value.
                match error {
                    KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, name, _) => {
                        format!("librdkafka has no property {name:?}").into()
                    }
                    KafkaError::ClientConfig(_, why, name, _) => {
                        let why = if is_secret(&name) { "librdkafka refuses it" } else { &why };
                        format!("the Kafka property {name:?} cannot be set: {why}").into()
                    }
                    error => self.error("make a client for", error),
                }
            },
        )
    }

    /// `action` completes "cannot … the Kafka topic".
    pub(super) fn error(&self, action: &str, cause: impl Display) -> BoxError {
        let (Self { topic, brokers, .. }, cause) =
            (self, self.properties.hide_in(&cause.to_string()));
        format!("cannot {action} the Kafka topic {topic:?} at {brokers}: {cause}").into()
    }
}

/// Hears what one client reports.
pub(super) struct Listener {
    pub(super) connection: Connection,
    /// A call that times out does not say why, such as a refused password.
    last_error: Mutex<Option<String>>,
    /// Why the first message that could not be delivered was not.
    pub(super) undelivered: OnceLock<KafkaError>,
}

impl Listener {
    /// Like [`Connection::error`], with the client's last complaint.
    pub(super) fn failure(&self, action: &str, cause: impl Display) -> BoxError {
        let last = self.last_error.lock().as_ref().map(|it| format!("; the last error was: {it}"));
        self.connection.error(action, format_args!("{cause}{}", last.unwrap_or_default()))
    }
}

impl ClientContext for Listener {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        let Connection { topic, properties, .. } = &self.connection;
        if level as i32 <= RDKafkaLogLevel::Error as i32 {
            *self.last_error.lock() = Some(text.to_owned());
        }
        if level as i32 <= RDKafkaLogLevel::Warning as i32 {
            tracing::warn!(topic, facility, "{}", properties.hide_in(text));
        } else {
            tracing::debug!(topic, facility, "{}", properties.hide_in(text));
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        self.log(RDKafkaLogLevel::Info, "STATS", &String::from_utf8_lossy(json));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        // The one follows errors that say more, and the other is no error.
        if !matches!(error.rdkafka_error_code(), Some(AllBrokersDown | PartitionEOF)) {
            self.log(RDKafkaLogLevel::Error, "ERROR", reason);
        }
    }
}

impl ConsumerContext for Listener {}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.undelivered.get_or_init(|| error.clone());
        }
    }
}

/// Makes a call that cannot be interrupted on a thread of its own, and waits for it until `give_up`.
pub(super) fn wait_for<R: Send + 'static>(
    call: impl FnOnce() -> Result<R, BoxError> + Send + 'static,
    give_up: impl Fn() -> bool,
) -> Result<R, BoxError> {
    let (sender, result) = mpsc::channel();
    std::thread::Builder::new().name("kafka-call".into()).spawn(move || _ = sender.send(call()))?;
    loop {
        match result.recv_timeout(TICK) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) if !give_up() => {}
            Err(_) => return Err("Kafka has not answered".into()),
        }
    }
}
