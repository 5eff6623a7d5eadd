//! Disjoint sets (union-find).

/// Each item's leader, as sets are joined.
pub(super) struct Sets(Vec<u32>);

impl Sets {
    pub fn new(count: u32) -> Self {
        Self((0..count).collect())
    }

    pub fn leader(&mut self, mut at: u32) -> u32 {
        while self.0[at as usize] != at {
            self.0[at as usize] = self.0[self.0[at as usize] as usize];
            at = self.0[at as usize];
        }
        at
    }

    /// The leader of `other` leads both from now on.
    pub fn join(&mut self, one: u32, other: u32) {
        let [one, other] = [one, other].map(|at| self.leader(at));
        self.0[one as usize] = other;
    }
}
