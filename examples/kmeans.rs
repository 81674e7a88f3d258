//! k-means, a bulk iteration with a broadcast set: `cargo run --example kmeans`

use nutkin::{BatchEnvironment, Error};

type Point = [f64; 2];

/// Points on circles around (0, 0), (10, 0) and (5, 8).
fn point(i: u64) -> Point {
    let ([x, y], angle) = ([[0.0, 0.0], [10.0, 0.0], [5.0, 8.0]][i as usize % 3], i as f64);
    [x + 2.0 * angle.cos(), y + 2.0 * angle.sin()]
}

fn nearest(point: Point, centroids: &[(usize, Point)]) -> usize {
    let distance = |(_, to): &&(usize, Point)| (point[0] - to[0]).hypot(point[1] - to[1]);
    centroids
        .iter()
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))
        .expect("there are centroids")
        .0
}

fn main() -> Result<(), Error> {
    let env = BatchEnvironment::new();
    let points = env.generate(30_000, point);
    let guesses = env.from_elements([(0, [4.0, 1.0]), (1, [6.0, 1.0]), (2, [5.0, 2.0])]);

    let centroids = guesses.iterate(10, |centroids| {
        points
            .map_with_set(centroids, |point, centroids| (nearest(point, centroids), point, 1.0))
            .key_by(|(cluster, ..)| *cluster)
            .reduce(|(_, sum, count), (_, [x, y], more)| {
                (*sum, *count) = ([sum[0] + x, sum[1] + y], *count + more)
            })
            .map(|(cluster, sum, count)| (cluster, sum.map(|sum| sum / count)))
    });

    for (cluster, centroid) in centroids.key_by(|it| it.0).sort().execute_and_collect()? {
        // Adding zero turns -0 into 0.
        let [x, y] = centroid.map(|it| (it * 10.0).round() / 10.0 + 0.0);
        println!("cluster {cluster}: ({x:.1}, {y:.1})");
    }
    Ok(())
}
