//! A job whose standard output the tests read: `print_job PARALLELISM RECORDS [OTHER_RECORDS]`

use nutkin::{BoxError, StreamEnvironment};

fn main() -> Result<(), BoxError> {
    let args: Vec<u64> =
        std::env::args().skip(1).map(|arg| arg.parse()).collect::<Result<_, _>>()?;
    let env = StreamEnvironment::new().with_parallelism(args[0] as usize);
    env.generate(args[1], |n| (n, "x".repeat(100))).print();
    let other = env.from_range(0..*args.get(2).unwrap_or(&0)).key_by(|_| ()).count().collect();
    env.execute("print")?;
    for (_, count) in other.into_vec()? {
        eprintln!("counted {count}");
    }
    Ok(())
}
