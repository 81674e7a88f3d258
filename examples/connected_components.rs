//! Connected components, a delta iteration: `cargo run --example connected_components`
//!
//! Each vertex takes the lowest label that it hears of. Only those that changed tell their neighbours.

use nutkin::{BatchEnvironment, Error, NamedKey};

const VERTICES: u64 = 10;
const EDGES: [(u64, u64); 7] = [(1, 2), (2, 3), (3, 9), (9, 0), (4, 6), (6, 7), (7, 4)];

fn main() -> Result<(), Error> {
    let env = BatchEnvironment::new();
    let vertex = NamedKey::new("vertex", |pair: &(u64, u64)| pair.0);
    let edges = env.from_elements(EDGES).flat_map(|(a, b)| [(a, b), (b, a)]);
    let labels = env.generate(VERTICES, |vertex| (vertex, vertex));

    let components =
        labels.clone().key_by_named(&vertex).iterate_delta(labels, 100, |labels, changed| {
            let lowered = changed
                .key_by_named(&vertex)
                .join(edges.key_by_named(&vertex), |changed, edge| (edge.1, changed.1))
                .key_by_named(&vertex)
                .min(|offer| offer.1)
                .key_by_named(&vertex)
                .join_solution(labels, |offer, own| {
                    own.is_some_and(|own| offer.1 < own.1).then_some(offer)
                })
                // So the delta and the next workset are already where they must be.
                .forwards(&vertex, &vertex);
            (lowered.clone(), lowered)
        });

    let members = components.key_by(|it| it.1).reduce_sorted_group(
        |it| it.0,
        |label, members, out| out.collect((*label, Vec::from_iter(members.map(|it| it.0)))),
    );
    for (label, members) in members.key_by(|it| it.0).sort().execute_and_collect()? {
        println!("component {label}: {members:?}");
    }
    Ok(())
}
