//! A job that spills megabytes, for tests that deny it the disk.

fn main() -> Result<(), nutkin::Error> {
    let env = nutkin::BatchEnvironment::new().with_memory_budget(64 << 10);
    env.from_range(0..1_000_000).key_by(|n| n % 7).sort().for_each(drop);
    env.execute("spill").map(drop)
}
