//! CSV as people save it.

use std::collections::{BTreeMap, HashMap};

use nutkin::{CsvInput, Error, Record, TextInput};
use nutkin_tests::{collect, env, property, run};
use proptest::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{file, message};

#[derive(Debug, PartialEq, Deserialize)]
struct Order {
    order_id: u32,
    item: String,
    price: Option<f64>,
    paid: bool,
}

fn read<T: DeserializeOwned + Record>(
    text: impl AsRef<[u8]>,
    parallelism: usize,
    options: impl FnOnce(CsvInput) -> CsvInput,
) -> Result<Vec<T>, Error> {
    let ((_folder, path), env) = (file("data.csv", text), env(parallelism));
    collect(&env, env.read_csv(options(path.into())))
}

fn error(text: impl AsRef<[u8]>) -> String {
    message(read::<Order>(text, 1, |it| it).unwrap_err())
}

#[test]
fn quoted_line_ends_commas_and_quotes_read_alike_at_every_split_size() {
    let text = "\u{feff}a,\"b\nb\"\r\n\"1,\n2\",\"say \"\"hi\"\"\r\n\"\r\n5\" nail,\",\"\n\n\u{feff}x,\"\"\"\"\n\"\n\",\"\n,\n\"";
    let expected =
        [["1,\n2", "say \"hi\"\r\n"], ["5\" nail", ","], ["\u{feff}x", "\""], ["\n", "\n,\n"]];
    for parallelism in 1..=text.len() {
        assert_eq!(
            read::<Vec<String>>(text, parallelism, |it| it).unwrap(),
            expected,
            "{parallelism}"
        );
    }
}

proptest! {
    #![proptest_config(property(100))]

    /// Fields are made of just the bytes that a split could mistake.
    #[test]
    fn a_parallel_read_equals_the_csv_crates(
        rows in prop::collection::vec(prop::collection::vec("[\",\n\ra]{1,12}|a\"a{0,40}", 2..4), 0..400),
        parallelism in prop_oneof![1..3usize, 3..200usize],
    ) {
        let field = |it: &String| if it.starts_with("a\"") && !it.contains([',', '\n', '\r']) { it.clone() } else { format!("\"{}\"", it.replace('"', "\"\"")) };
        let text = String::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(field)).join(",") + "\r\n"));
        let sequential = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
        let expected: Vec<Vec<String>> = sequential.into_deserialize().map(Result::unwrap).collect();
        prop_assert_eq!(&expected, &rows);
        prop_assert_eq!(read::<Vec<String>>(&text, parallelism, |it| it.without_header().max_field_bytes(50)).unwrap(), expected);
    }
}

#[test]
fn each_way_of_saving_a_table_gives_the_same_rows() {
    let files = [
        "order_id,item,price,paid\n1,green tea,2.5,true\n2,milk,,false\n",
        "\u{feff}\"order_id\",item,price,paid\r\n1,green tea,2.5,TRUE\r\n2,milk,,False",
        "Paid;Order ID;Note;ITEM;Price;\rtrue;1;a,b;green tea;2.5;\rfalse;2;;milk;;\r",
        "sep=\t\nOrders, January\n\t\t\t\n\norderId\titem\tprice\tpaid\n1\tgreen tea\t 2.5 \ttrue\n\t\t\t\n \n2\tmilk\t\tno\n\n",
        "order_id | item | price | paid\n1 | green tea | 2.5 | true\n2 | milk | | false\n",
        "order_id,item,price,paid\n1,green tea,2.5,true\n\u{feff}order_id,item,price,paid\n2,milk,,0\n",
        "Paid,2027\norder_id,item,price,paid,\"x;\"\n1,green tea,2.5,true,\n2,\"milk\",,false,\n",
    ];
    let order =
        |order_id, item: &str, price, paid| Order { order_id, item: item.into(), price, paid };
    for (text, parallelism) in files.into_iter().flat_map(|text| [1, 3, 50].map(|it| (text, it))) {
        let orders = read::<Order>(text, parallelism, |it| it)
            .unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(
            orders,
            [order(1, "green tea", Some(2.5), true), order(2, "milk", None, false)],
            "{text:?}"
        );
    }
}

#[test]
fn tuples_go_by_position_and_maps_by_name() {
    assert_eq!(
        read::<(u8, String)>("n;name\n1;a,b\n", 2, |it| it).unwrap(),
        [(1, "a,b".to_owned())]
    );
    assert_eq!(
        read::<(u8, u8)>("\u{feff}1 2\n3 4", 2, |it| it.without_header().separator(b' ')).unwrap(),
        [(1, 2), (3, 4)]
    );
    assert_eq!(
        read::<BTreeMap<String, u8>>("a,b\n1,2\n", 1, |it| it).unwrap(),
        [[("a".to_owned(), 1), ("b".to_owned(), 2)].into()]
    );
    for empty in ["", "\u{feff}", "\n,,\n", "order_id,item,price,paid"] {
        assert_eq!(read::<Order>(empty, 2, |it| it).unwrap(), []);
    }
}

#[test]
fn what_is_wrong_is_named_with_its_place() {
    let header = "order_id,item,price,paid\n1,\"two\nlines\",1,true\n";
    let errors = [
        error("1,tea,2.5,true\n"),
        error("order_id,item,price\n1,tea,2.5\n"),
        error("order id,item,Order-ID,paid\n"),
        error("order_id;item;price;paid\n1;tea;2,5;true\n"),
        error(format!("{header}2,tea,1\n")),
        error(format!("{header}2,tea,1,true,more\n")),
        error(format!("{header}\n2,\"tea,1,true\n3,milk,1,true\n")),
        error(format!("{header}2,\"tea,1,true\n3,\"milk\",1,true\n")),
        error(format!("{header}2,\"big,1,true\n3,5\" nail,1,true\n")),
        error(format!("{header}2,tea,1,5,\n")),
        error(format!("{header}item,order_id,price,paid\n")),
        message(read::<(String, f64)>("tea,1,5", 1, CsvInput::without_header).unwrap_err()),
        message(read::<(u8, std::net::IpAddr, u8)>("a,b,c\n1,nowhere,2", 1, |it| it).unwrap_err()),
        error([header.as_bytes(), b"2,caf\xE9,1,true\n"].concat()),
        error(b"\xFF\xFEo\0r\0"),
        error(format!("{header}{}", ",".repeat(16_384))),
        message(
            read::<Order>(format!("{header}2,{},1,true", "x".repeat(101)), 1, |it| {
                it.max_field_bytes(100)
            })
            .unwrap_err(),
        ),
        message(read::<Order>(header, 1, |it| it.separator(b'"')).unwrap_err()),
    ];
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_flaw_of_the_whole_file_is_not_skipped_row_by_row() {
    for text in [
        "order_id,item,price,paid\n1,\"tea,1,true\n2,milk,1,true\n3,\"a,b\",1,true\n",
        "order_id,item\n1,tea\n",
        "order_id,item,price,paid\n1,\"tea,1,true\n2,milk,1,true\n",
    ] {
        let ((_folder, path), env) = (file("data.csv", text), env(2));
        env.read_csv::<Order>(&path).skip_bad_records().for_each(drop);
        assert!(run(&env).is_err());
    }
}

#[test]
fn a_row_or_field_at_its_limit_is_read() {
    let text = format!("a,b\n\"{}\",1\n", "\n".repeat(100_000));
    let (_folder, path) = file("data.csv", &text);
    for (line, field, fits) in
        [(100_004, 100_000, true), (100_003, 100_000, false), (100_004, 99_999, false)]
    {
        let (env, input) = (
            env(3),
            CsvInput::from(TextInput::from(&path).max_line_bytes(line)).max_field_bytes(field),
        );
        assert_eq!(
            collect(&env, env.read_csv::<(String, u8)>(input)).is_ok_and(|rows| rows.len() == 1),
            fits
        );
    }
}

#[test]
fn an_optional_column_may_be_missing() {
    assert_eq!(
        read::<crate::Event>("id,other\n1,x\n", 1, |it| it).unwrap(),
        [crate::Event { id: 1, note: None }]
    );
}

#[test]
fn rows_without_values_and_hash_maps_read_back_as_they_were_written() {
    let ((folder, _), env) = (file("unused", ""), env(1));
    let row = |value| HashMap::from(["a", "b", "c"].map(|name| (name.to_owned(), value)));
    let rows = Vec::from_iter((0..20).map(|n| row(Some(n).filter(|n| n % 3 > 0))));
    env.from_elements(rows.clone()).write_csv(folder.path().join("rows.csv"));
    run(&env).unwrap();
    assert_eq!(
        collect(&env, env.read_csv::<HashMap<String, Option<u8>>>(folder.path().join("rows.csv")))
            .unwrap(),
        rows
    );
}
