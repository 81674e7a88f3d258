//! Damage, a full disk and failed renames.

use super::*;

/// Writes running totals, and gives the error of the run.
fn add(site: &Site, numbers: &[u64]) -> Result<(), Error> {
    let build = |it: DataStream<u64>| {
        let totals = it.key_by(|_| ()).reduce(|total, n| *total += n);
        totals
            .clone()
            .write_lines(Destination::folder(site.path("out")).partition_by("odd", |n| n % 2));
        totals
    };
    push_and_suspend(&site.env(2), numbers.to_vec(), build).map(drop)
}

fn checkpoint(site: &Site, number: u64) -> PathBuf {
    site.path(&format!("state/checkpoint-{number:08}"))
}

#[test]
fn any_damage_to_the_latest_checkpoint_is_reported_and_nothing_is_loaded() {
    let site = Site::new();
    add(&site, &[1]).unwrap();
    add(&site, &[2]).unwrap();
    let (path, mut rng) = (checkpoint(&site, 2), fastrand::Rng::with_seed(1));
    let sound = fs::read(&path).unwrap();
    let cuts = [0, 7, 20, sound.len() / 2, sound.len() - 1].map(|length| sound[..length].to_vec());
    let flips = (0..sound.len()).step_by(7).map(|at| {
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << rng.u8(..8);
        bytes
    });
    for damaged in cuts.into_iter().chain(flips).chain([[&sound[..], b"x"].concat()]) {
        fs::write(&path, damaged).unwrap();
        assert_fails(add(&site, &[4]), &["checkpoint-00000002 is damaged", "checkpoint-00000001"]);
    }
    fs::remove_file(&path).unwrap();
    assert_fails(add(&site, &[4]), &["checkpoint-00000002 cannot be read"]);
    fs::write(&path, sound).unwrap();
    add(&site, &[4]).unwrap();
    assert_eq!(site.numbers(), [1, 3, 7]);
}

#[test]
fn a_later_format_is_refused_as_such() {
    let site = Site::new();
    add(&site, &[1]).unwrap();
    let mut bytes = fs::read(checkpoint(&site, 1)).unwrap();
    bytes[8] = 99;
    let mut checksum = flate2::Crc::new();
    checksum.update(&bytes[..20]);
    bytes[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    fs::write(checkpoint(&site, 1), bytes).unwrap();
    assert_fails(add(&site, &[1]), &["has format 99"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_job_and_the_last_checkpoint_stands() {
    let site = Site::new();
    add(&site, &[1]).unwrap();
    std::os::unix::fs::symlink("/dev/full", site.path("state/.unfinished")).unwrap();
    assert_fails(add(&site, &[2]), &["checkpoint-00000002", "No space left"]);
    assert_eq!((site.numbers(), checkpoint(&site, 2).exists()), (vec![1], false));
    add(&site, &[2]).unwrap();
    assert_eq!((site.numbers(), site.hidden_output()), (vec![1, 3], vec![]));
}

#[test]
fn a_checkpoint_that_cannot_be_renamed_commits_nothing() {
    let site = Site::new();
    add(&site, &[1]).unwrap();
    fs::create_dir(checkpoint(&site, 2)).unwrap();
    assert_fails(add(&site, &[2]), &["cannot write", "checkpoint-00000002"]);
    assert_eq!((site.numbers(), site.path("state/.unfinished").exists()), (vec![1], false));
    fs::remove_dir(checkpoint(&site, 2)).unwrap();
    add(&site, &[2]).unwrap();
    assert_eq!(site.numbers(), [1, 3]);
}

#[test]
fn a_part_that_cannot_be_renamed_comes_into_view_in_a_later_run_or_is_reported_lost() {
    let site = Site::new();
    add(&site, &[1]).unwrap();
    fs::write(site.path("out/odd=0"), "").unwrap();
    assert_fails(add(&site, &[2, 1]), &["cannot write", "odd=0"]);
    assert_fails(add(&site, &[]), &["cannot write", "odd=0"]);
    fs::remove_file(site.path("out/odd=0")).unwrap();

    let staging = site.hidden_output().remove(0);
    fs::rename(&staging, site.path("aside")).unwrap();
    assert_fails(add(&site, &[]), &["which is gone"]);
    fs::rename(site.path("aside"), &staging).unwrap();
    add(&site, &[10]).unwrap();
    assert_eq!((site.numbers(), site.hidden_output()), (vec![1, 3, 4, 14], vec![]));
}

#[test]
fn a_few_checkpoints_are_kept_and_two_jobs_cannot_share_them() {
    let site = Site::new();
    let first = env(1).with_checkpoints(site.checkpoints().keep(2));
    let (_open, numbers) = first.push_input::<u64>(1);
    numbers.for_each(drop);
    let job = first.spawn("test").unwrap();
    assert_eq!([(); 4].map(|()| job.checkpoint().unwrap().number), [1, 2, 3, 4]);
    assert_fails(add(&site, &[1]), &["another job is using"]);
    suspend(&job).unwrap();
    let names = fs::read_dir(site.path("state")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(sorted(names.collect()), ["checkpoint-00000004", "checkpoint-00000005", "lock"]);
    add(&site, &[1]).unwrap();
}
