//! TPC-H query 3, the ten unshipped orders with the highest revenue, on tables that the `tpchgen` crate
//! makes: `cargo run --release --example tpch_q3 [-- --scale 1] [--plan]`

use std::cmp::Reverse;

use clap::Parser;
use nutkin::{BatchEnvironment, Context, Error};
use tpchgen::dates::TPCHDate;
use tpchgen::generators::{CustomerGenerator, LineItemGenerator, OrderGenerator};

#[derive(Parser)]
struct Args {
    /// The scale factor: 1 has six million line items
    #[arg(long, default_value_t = 0.01)]
    scale: f64,

    /// Print the plan instead of running it
    #[arg(long)]
    plan: bool,
}

/// 1995-03-15, in days since 1970.
const DAY: i32 = 9204;

fn main() -> Result<(), Error> {
    let Args { scale, plan } = Args::parse();
    let env = BatchEnvironment::new();
    let part = |it: &Context| (it.subtask_index() as i32 + 1, it.parallelism() as i32);
    let rows = |at_scale_one: f64| (at_scale_one * scale) as u64;

    let customers = env
        .from_parallel_iter(move |it| CustomerGenerator::new(scale, part(it).0, part(it).1))
        .name("customer")
        .filter_map(|it| (it.c_mktsegment == "BUILDING").then_some(it.c_custkey))
        .estimated_records(rows(30e3));
    let orders = env
        .from_parallel_iter(move |it| OrderGenerator::new(scale, part(it).0, part(it).1))
        .name("orders")
        .map(|it| (it.o_custkey, it.o_orderkey, it.o_orderdate.to_unix_epoch(), it.o_shippriority))
        .filter(|&(_, _, day, _)| day < DAY)
        .estimated_records(rows(730e3));
    // Revenue is in hundredths of a cent, so that it adds up exactly.
    let items = env
        .from_parallel_iter(move |it| LineItemGenerator::new(scale, part(it).0, part(it).1))
        .name("lineitem")
        .filter(|it| it.l_shipdate.to_unix_epoch() > DAY)
        .map(|it| (it.l_orderkey, it.l_extendedprice.0 * (100 - it.l_discount.0)))
        .estimated_records(rows(3.2e6));

    let top = customers
        .key_by(|customer| *customer)
        .join(orders.key_by(|order| order.0), |_, &(_, order, day, priority)| {
            (order, day, priority)
        })
        .estimated_records(rows(150e3))
        .key_by(|order| order.0)
        .join(items.key_by(|item| item.0), |order, item| (*order, item.1))
        .key_by(|(order, _)| order.0)
        .sum(|(_, revenue)| revenue)
        .key_by(|&((_, day, _), revenue)| (Reverse(revenue), day))
        .sort()
        .first(10)
        .collect();

    if plan {
        print!("{}", env.execution_plan()?);
        return Ok(());
    }
    env.execute("TPC-H Q3")?;
    println!("orderkey\trevenue\torderdate\tshippriority");
    for ((order, day, priority), revenue) in top.into_vec()? {
        let date =
            TPCHDate::new(day - TPCHDate::UNIX_EPOCH_OFFSET + tpchgen::dates::MIN_GENERATE_DATE);
        println!("{order}\t{}.{:04}\t{date}\t{priority}", revenue / 10_000, revenue % 10_000);
    }
    Ok(())
}
