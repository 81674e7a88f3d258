//! The reading workloads.

use std::fs::File;
use std::io::{BufRead, BufReader};

use peers::Sum;
use peers::orders::Order;

const BUFFER: usize = 1 << 18;

pub fn csv(path: &str) {
    let mut sum = Sum::default();
    let reader = csv::ReaderBuilder::new().buffer_capacity(BUFFER).from_path(path);
    for order in reader.expect("FILE opens").deserialize::<Order>() {
        sum.add(order.expect("the row is an order").digest());
    }
}

pub fn json(path: &str) {
    let (mut sum, mut line) = (Sum::default(), String::new());
    let mut reader = BufReader::with_capacity(BUFFER, File::open(path).expect("FILE opens"));
    while reader.read_line(&mut line).expect("FILE is UTF-8") > 0 {
        sum.add(serde_json::from_str::<Order>(&line).expect("the line is an order").digest());
        line.clear();
    }
}
