//! The out-edges of a range of vertices, as compressed sparse rows.

use std::ops::Range;

#[derive(Clone)]
pub struct Adjacency {
    /// Where each vertex's targets start, and then where the last one's end.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Adjacency {
    /// Indexes `edges`, whose sources all lie in `sources`.
    pub fn new(sources: Range<u32>, edges: &[(u32, u32)]) -> Self {
        let mut starts = vec![0u32; sources.len() + 1];
        edges.iter().for_each(|(source, _)| starts[(source - sources.start) as usize] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut targets = vec![0; edges.len()];
        for &(source, target) in edges {
            let start = &mut starts[(source - sources.start) as usize];
            *start -= 1;
            targets[*start as usize] = target;
        }
        Self { starts, targets }
    }

    /// The targets of each source in turn.
    pub fn rows(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|row| &self.targets[row[0] as usize..row[1] as usize])
    }
}
