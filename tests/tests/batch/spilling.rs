//! Inputs far larger than the memory budget.

use nutkin::{BatchEnvironment, Hint};
use nutkin_tests::{collect, run, sorted};
use serde::{Deserialize, Serialize};

use crate::env;

fn small(parallelism: usize) -> BatchEnvironment {
    env(parallelism).with_memory_budget(256 << 10)
}

fn scattered(i: u64) -> u64 {
    i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40
}

#[test]
fn a_total_sort_of_hundreds_of_runs_is_in_order_and_balanced() {
    let env = small(3).with_batch_size(200).with_memory_budget(16 << 10);
    let parts = env.generate(150_000, scattered).key_by(|n| *n).sort().collect();
    assert!(run(&env).unwrap().spilled_bytes > 0);
    let parts = parts.into_parts().unwrap();
    assert!(parts.iter().all(|part| (45_000..55_000).contains(&part.len())));
    assert_eq!(parts.concat(), sorted((0..150_000).map(scattered).collect()));
}

#[test]
fn heap_memory_counts_against_the_budget() {
    let spilled = |length: usize| {
        let env = small(1);
        let texts = || env.generate(100, move |i| (i, "x".repeat(length)));
        texts().key_by(|it| it.0).sort().for_each(drop).name("sort");
        let sort = run(&env).unwrap().spilled_bytes;
        texts().key_by(|it| it.0).distinct().for_each(drop);
        let aggregate = run(&env).unwrap().spilled_bytes;
        texts()
            .key_by(|it| it.0)
            .join(texts().key_by(|it| it.0), |_, _| ())
            .hint(Hint::RepartitionBuildFirst)
            .for_each(drop);
        [sort, aggregate, run(&env).unwrap().spilled_bytes].map(|bytes| bytes > 0)
    };
    assert_eq!((spilled(1), spilled(20_000)), ([false; 3], [true; 3]));
}

#[test]
fn a_key_that_is_larger_than_memory_on_both_sides_joins() {
    for hint in [Hint::RepartitionBuildFirst, Hint::BroadcastFirst, Hint::Sort] {
        let env = small(2).with_memory_budget(8 << 10);
        let [a, b] =
            [1000, 700].map(|count| env.from_range(0..count).key_by(|n| u64::from(*n == 0)));
        let sum = a.join(b, |a, b| a * b).hint(hint).key_by(|_| ()).sum(|n| n);
        assert_eq!(collect(&env, sum).unwrap(), [(0..1000).sum::<u64>() * (0..700).sum::<u64>()]);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_a_clear_error() {
    let env = small(2).with_spill_folder("no such folder");
    let error = collect(&env, env.generate(100_000, scattered).key_by(|n| *n).sort_partition())
        .unwrap_err();
    assert!(error.to_string().contains("cannot spill records to no such folder"), "{error}");
}

#[test]
fn a_type_that_cannot_be_read_back_is_a_clear_error() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u64>,
    }
    let env = small(1);
    let sorted = env.generate(100_000, |_| Sparse { note: None }).key_by(|it| it.note).sort();
    assert!(
        collect(&env, sorted)
            .unwrap_err()
            .to_string()
            .contains("it must read back without field names")
    );
}

#[cfg(target_os = "linux")]
mod files {
    use super::*;

    /// The files in `folder` that this process has open, although they have no names.
    fn open_files(folder: &std::path::Path) -> usize {
        let links = std::fs::read_dir("/proc/self/fd")
            .unwrap()
            .filter_map(|it| it.ok()?.path().read_link().ok());
        links.filter(|target| target.starts_with(folder)).count()
    }

    #[test]
    fn temporary_files_go_on_success_failure_and_cancel() {
        let folder = tempfile::tempdir().unwrap();
        for (records, fails) in [(100_000, false), (100_000, true), (u64::MAX, false)] {
            let env = small(2).with_spill_folder(folder.path());
            let sorted = env.generate(records, scattered).key_by(|n| *n).sort();
            sorted.try_for_each(move |_| if fails { Err("no") } else { Ok(()) });
            let job = env.spawn("spill").unwrap();
            if records == u64::MAX {
                nutkin_tests::eventually("it spills", || open_files(folder.path()) > 0);
                job.cancel();
            }
            assert_eq!(nutkin_tests::wait(&job).is_ok(), records < u64::MAX && !fails);
            assert_eq!(
                (open_files(folder.path()), folder.path().read_dir().unwrap().count()),
                (0, 0)
            );
        }
    }

    /// A limit on the size of files makes writes fail as a full disk does.
    #[test]
    fn a_full_disk_is_a_clear_error() {
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            "trap '' XFSZ; ulimit -f 100; exec \"$0\"",
            env!("CARGO_BIN_EXE_spill_job"),
        ]);
        let exit = nutkin_tests::finish(nutkin_tests::start(&mut shell), b"");
        assert!(
            !exit.success
                && exit.stderr.contains("cannot spill records to")
                && exit.stderr.contains("free some space"),
            "{exit:?}"
        );
    }
}

#[test]
fn records_that_own_much_memory_reach_a_sort_in_small_batches() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    static ALIVE: AtomicUsize = AtomicUsize::new(0);
    static PEAK: AtomicUsize = AtomicUsize::new(0);

    /// It only looks large, so it is quick to make, and time alone would not keep its batches small.
    #[derive(Clone, Serialize, Deserialize)]
    struct Wide(#[serde(serialize_with = "large")] String, #[serde(skip)] bool);

    fn large<S: serde::Serializer>(_: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(const { str::from_utf8(&[b'x'; 10_000]) }.unwrap())
    }

    impl Drop for Wide {
        fn drop(&mut self) {
            ALIVE.fetch_sub(self.1.into(), SeqCst);
        }
    }
    let env = small(1);
    let wide = env.generate(3000, |_| {
        PEAK.fetch_max(ALIVE.fetch_add(1, SeqCst), SeqCst);
        Wide(String::new(), true)
    });
    wide.key_by(|_| ()).sort_partition().for_each(drop);
    run(&env).unwrap();
    assert!(PEAK.load(SeqCst) < 60, "{PEAK:?}");
}
