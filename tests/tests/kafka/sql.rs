//! The `kafka` connector of SQL.

use nutkin::{KafkaRecord, StreamEnvironment};
use nutkin_sql::{Error, TableEnvironment};
use nutkin_tests::{sorted, within_timeout};

use crate::topic::{Topic, mock};

const WHOLE: &str =
    "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";

fn table(topic: &Topic, name: &str, columns: &str, options: &str) -> String {
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('connector' = 'kafka', 'topic' = '{}',
            'properties.bootstrap.servers' = '{}', {options});",
        topic.name, topic.brokers
    )
}

fn lines(script: String) -> Result<Vec<String>, Error> {
    within_timeout(move || {
        let rows = TableEnvironment::new().execute_sql(&script)?.rows();
        let text = rows.map(|it| Ok(it?.to_string())).collect::<Result<String, Error>>()?;
        Ok(sorted(text.lines().map(str::to_owned).collect()))
    })
}

fn send(topic: &Topic, records: Vec<KafkaRecord>) {
    let env = StreamEnvironment::new().with_parallelism(1);
    env.from_elements(records).write_kafka(topic.output(), |it| it);
    within_timeout(move || env.execute("send")).unwrap();
}

#[test]
fn rows_are_written_as_flink_writes_them_and_read_back() {
    for (format, key, value) in [
        ("json", r#"{"id":1}"#, r#"{"note":"=a,b","data":"aGk="}"#),
        ("csv", "1", r#""=a,b",aGk="#),
    ] {
        let (_cluster, topic) = mock(2);
        let options = format!(
            "{WHOLE}, 'key.format' = '{format}', 'key.fields' = 'id', 'value.format' = '{format}',
            'value.fields-include' = 'EXCEPT_KEY'"
        );
        let columns =
            "id INT, note STRING, data BYTES, sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
            `offset` BIGINT METADATA VIRTUAL";
        let script = table(&topic, "t", columns, &options)
            + "INSERT INTO t VALUES (1, '=a,b', CAST('hi' AS BYTES), TIMESTAMP '2024-02-29 10:11:12');
               SELECT id, note, CAST(data AS STRING), sent, `offset` FROM t";
        assert_eq!(lines(script).unwrap(), ["+I[1, =a,b, hi, 2024-02-29T10:11:12, 0]"]);

        let raw = format!(
            "{WHOLE}, 'key.format' = 'raw', 'key.fields' = 'k', 'format' = 'raw', 'value.fields-include' = 'EXCEPT_KEY'"
        );
        let script = table(&topic, "t", "k STRING, v STRING", &raw) + "SELECT * FROM t";
        assert_eq!(lines(script).unwrap(), [format!("+I[{key}, {value}]")]);
    }
}

#[test]
fn a_bad_message_is_named_or_kept_with_nulls_and_a_tombstone_is_no_row() {
    for (format, good, bad) in [("json", r#"{"n":1}"#, r#"{"n":"x"}"#), ("csv", "1", "x")] {
        let (_cluster, topic) = mock(1);
        send(
            &topic,
            vec![KafkaRecord::new(good), KafkaRecord::tombstone("k"), KafkaRecord::new(bad)],
        );
        let read = |ignores: bool| {
            let options = format!(
                "{WHOLE}, 'format' = '{format}', '{format}.ignore-parse-errors' = '{ignores}'"
            );
            lines(table(&topic, "t", "n INT", &options) + "SELECT * FROM t")
        };
        let error = read(false).unwrap_err().to_string();
        assert!(
            error.contains("offset 2 of partition 0") && error.contains("not a valid INT"),
            "{error}"
        );
        assert_eq!(read(true).unwrap(), ["+I[1]", "+I[null]"]);
    }
}

#[test]
fn each_partition_has_its_own_watermark() {
    let (_cluster, topic) = mock(3);
    topic.fill(0..3000);
    let columns = "n BIGINT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts";
    let script = "SET 'parallelism.default' = '1';".to_owned()
        + &table(&topic, "t", columns, &format!("{WHOLE}, 'format' = 'csv'"))
        + "SELECT COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND))
           GROUP BY window_start, window_end";
    assert_eq!(lines(script).unwrap(), ["+I[1000]", "+I[1000]", "+I[1]", "+I[999]"]);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let (_cluster, topic) = mock(1);
    for (columns, options, statement, cause) in [
        ("n INT", "'format' = 'avro'", "", "avro"),
        ("n INT", "'format' = 'csv', 'topic-pattern' = 'a.*'", "", "topic-pattern"),
        ("n INT", "'format' = 'csv'", "SELECT * FROM t", "properties.group.id"),
        ("n INT, headers STRING METADATA", "'format' = 'csv'", "", "headers"),
        (
            "n INT, `offset` BIGINT METADATA",
            "'format' = 'csv'",
            "INSERT INTO t VALUES (1, 2)",
            "VIRTUAL",
        ),
        (
            "n BIGINT",
            "'format' = 'csv'",
            "INSERT INTO t SELECT COUNT(*) FROM (VALUES (1))",
            "updates",
        ),
    ] {
        let error = lines(table(&topic, "t", columns, options) + statement).unwrap_err();
        assert!(matches!(&error, Error::Sql { message, .. } if message.contains(cause)), "{error}");
    }
}
