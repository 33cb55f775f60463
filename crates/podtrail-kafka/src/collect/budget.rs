//! The memory that requests take, counted as their bytes arrive, so that a client which sends nothing holds nothing.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The most that the requests of all clusters hold together.
const TOTAL: usize = 256 << 20;
/// The most that one cluster's hold.
const SHARE: usize = 80 << 20;
/// The last part of the total is kept for clusters that hold no more than a usual batch.
const RESERVE: usize = 64 << 20;
const USUAL: usize = 8 << 20;

/// Which limit more bytes would pass.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Exhausted {
    Share,
    Total,
}

#[derive(Default)]
pub(super) struct Budget(Mutex<Held>);

#[derive(Default)]
struct Held {
    total: usize,
    by_cluster: HashMap<String, usize>,
}

impl Budget {
    pub(super) fn reservation<'a>(&'a self, cluster: &'a str) -> Reservation<'a> {
        Reservation { budget: self, cluster, bytes: 0 }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request's bytes, which are given back when it is dropped.
pub(super) struct Reservation<'a> {
    budget: &'a Budget,
    cluster: &'a str,
    bytes: usize,
}

impl Reservation<'_> {
    /// Never waits, since requests that each hold a part could wait for one another.
    pub(super) fn grow(&mut self, bytes: usize) -> Result<(), Exhausted> {
        let mut held = self.budget.held();
        let own = held.by_cluster.get(self.cluster).unwrap_or(&0) + bytes;
        if own > SHARE {
            return Err(Exhausted::Share);
        }
        if held.total + bytes > if own <= USUAL { TOTAL } else { TOTAL - RESERVE } {
            return Err(Exhausted::Total);
        }
        held.by_cluster.insert(self.cluster.to_owned(), own);
        held.total += bytes;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut held = self.budget.held();
        held.total -= self.bytes;
        if let Some((cluster, own)) = held.by_cluster.remove_entry(self.cluster)
            && own > self.bytes
        {
            held.by_cluster.insert(cluster, own - self.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_that_take_all_they_can_leave_room_for_a_usual_batch_and_nothing_behind() {
        let budget = Budget::default();
        let mut greedy = ["a", "b", "c", "d"].map(|cluster| budget.reservation(cluster));
        let stopped = greedy.each_mut().map(|one| std::iter::repeat_with(|| one.grow(1 << 20)).find_map(Result::err));
        assert_eq!(
            stopped.map(Option::unwrap),
            [Exhausted::Share, Exhausted::Share, Exhausted::Total, Exhausted::Total]
        );
        assert_eq!(budget.reservation("a").grow(1), Err(Exhausted::Share));
        assert_eq!(budget.reservation("e").grow(USUAL), Ok(()));
        drop(greedy);
        let held = budget.held();
        assert_eq!((held.total, held.by_cluster.len()), (0, 0));
    }
}
