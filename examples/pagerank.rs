//! PageRank, a bulk iteration with a termination criterion: `cargo run --example pagerank`

use nutkin::{BatchEnvironment, Error};

const PAGES: u64 = 6;
const LINKS: [(u64, u64); 9] =
    [(0, 1), (0, 2), (1, 2), (2, 0), (3, 2), (3, 4), (4, 2), (4, 5), (5, 0)];
const DAMPING: f64 = 0.85;

fn main() -> Result<(), Error> {
    let env = BatchEnvironment::new();
    // It is outside the iteration, so it is grouped, and built into the join's table, once.
    let targets =
        env.from_elements(LINKS).key_by(|link| link.0).reduce_group(|page, links, out| {
            out.collect((*page, Vec::from_iter(links.map(|link| link.1))));
        });

    let ranks =
        env.generate(PAGES, |page| (page, 1.0 / PAGES as f64)).iterate_while(200, |ranks| {
            let sent = ranks
                .clone()
                .key_by(|rank| rank.0)
                .join(targets.key_by(|it| it.0), |rank, (_, targets)| (rank.1, targets.clone()))
                .flat_map(|(rank, targets)| {
                    let share = DAMPING * rank / targets.len() as f64;
                    targets.into_iter().map(move |target| (target, share))
                });
            let jumps = env.generate(PAGES, |page| (page, (1.0 - DAMPING) / PAGES as f64));
            let next = sent.union(jumps).key_by(|it| it.0).sum(|it| &mut it.1);

            let changes = next
                .clone()
                .key_by(|it| it.0)
                .join(ranks.key_by(|it| it.0), |new, old| new.1 - old.1);
            (next, changes.filter(|change| change.abs() > 1e-9))
        });

    for (page, rank) in ranks.key_by(|rank| rank.0).sort().execute_and_collect()? {
        println!("page {page}: {rank:.4}");
    }
    Ok(())
}
