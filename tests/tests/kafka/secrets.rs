//! TLS and SASL reach librdkafka, and their secrets reach nothing else.

use nutkin::KafkaRecord;
use nutkin_tests::run;
use tempfile::tempdir;

use crate::topic::{LOG, SHORT, durable, mock};

const SECRET: &str = "hunter2";

#[test]
fn no_secret_is_in_a_debug_form_a_plan_a_log_or_an_error() {
    let (_cluster, topic) = mock(1);
    let sasl = ("security.protocol", "sasl_plaintext");
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[("sasl.pasword", SECRET)], r#"no property "sasl.pasword""#),
        (&[("ssl_key", SECRET)], r#""ssl_key" cannot be set"#),
        (&[("sasl.password", "hunter2\0")], "nul"),
        (&[("security.protocol", "ssl"), ("ssl.key.pem", SECRET)], "ssl.key.pem failed"),
        // The mock speaks neither, so these fail in their handshakes.
        (&[("security.protocol", "ssl"), ("ssl.key.password", SECRET)], "ssl://"),
        (
            &[
                sasl,
                ("sasl.mechanism", "SCRAM-SHA-256"),
                ("sasl.username", "ada"),
                ("sasl.password", SECRET),
            ],
            "SASL",
        ),
        // librdkafka quotes what it cannot parse of this one.
        (
            &[
                sasl,
                ("sasl.mechanism", "OAUTHBEARER"),
                ("enable.sasl.oauthbearer.unsecure.jwt", "true"),
                ("sasl.oauthbearer.config", "principal=ada token=hunter2"),
            ],
            "***",
        ),
    ];
    for (properties, words) in cases {
        for is_source in [true, false] {
            let (mut input, mut output) =
                (topic.input().timeout(SHORT), topic.output().timeout(SHORT));
            for &(name, value) in properties.iter().chain(&[("debug", "all")]) {
                (input, output) = (input.set(name, value), output.set(name, value));
            }
            let (mut seen, folder) = (format!("{input:?} {output:?}"), tempdir().unwrap());
            let env = durable(1, &folder);
            if is_source {
                env.read_kafka(input).print();
            } else {
                env.from_range(0..1).write_kafka(output, |_| KafkaRecord::new(""));
            }
            let (plan, error) = (env.execution_plan().unwrap(), run(&env).unwrap_err());
            assert!(error.to_string().contains(words), "{error}");
            seen += &format!("{plan} {plan:?} {} {env:?} {error} {error:?}", plan.to_json());
            assert!(!seen.contains(SECRET), "{seen}");
        }
    }
    let log = LOG.lock().unwrap().clone();
    assert!(log.contains("sasl.password"), "librdkafka's own log is among it");
    assert_eq!(log.lines().find(|it| it.contains(SECRET)), None);
}
