//! A shard's state as lines of text: for each cluster, `@` and a heading, and then its judge's lines.

use std::io::{self, BufRead, ErrorKind, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::keys::Key;
use super::lane::{Lane, Times};
use super::{Shard, UNKNOWN};

#[derive(Serialize, Deserialize)]
struct Heading {
    cluster: Arc<str>,
    times: Times,
    keys: Vec<Key>,
}

impl Shard {
    /// Records that what has been applied so far was a replay. A shard that is restored from the next state skips
    /// the events that are older than the duplicate window at this point.
    pub fn mark_replayed(&mut self) {
        self.lanes.iter_mut().for_each(Lane::mark_replayed);
    }

    /// Whether the state has changed since it was last saved or restored.
    pub fn has_changed(&self) -> bool {
        self.lanes.iter().any(Lane::has_changed)
    }

    /// Writes the `whole` state, or what has changed since the last call. It writes in small pieces: buffer `out`.
    pub fn save(&mut self, whole: bool, out: &mut dyn Write) -> io::Result<()> {
        for lane in self.lanes.iter_mut().filter(|lane| whole || lane.has_changed()) {
            // An adopted cluster is in none of this shard's earlier states.
            let whole = whole || !lane.is_saved();
            let (times, keys) = lane.save(whole);
            out.write_all(b"@")?;
            serde_json::to_writer(&mut *out, &Heading { cluster: lane.name.clone(), times, keys })?;
            out.write_all(b"\n")?;
            lane.judge.save(whole, out)?;
        }
        Ok(())
    }

    /// Takes back, before any push, the last whole state followed by each change since.
    pub fn restore(&mut self, state: impl BufRead) -> io::Result<()> {
        self.load(state, |_| true)?;
        self.lanes.iter_mut().for_each(Lane::mark_saved);
        Ok(())
    }

    /// Takes over a cluster that this shard has not met, if it is in `state`, which is another shard's.
    pub fn adopt(&mut self, cluster: &str, state: impl BufRead) -> io::Result<()> {
        if self.lane_of.contains_key(cluster) {
            return Ok(());
        }
        self.load(state, |name| name == cluster)
    }

    fn load(&mut self, mut state: impl BufRead, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let (first_new, mut line, mut current) = (self.lanes.len(), Vec::new(), None);
        while state.read_until(b'\n', &mut line)? > 0 {
            if let Some(heading) = line.strip_prefix(b"@") {
                let Heading { cluster, times, keys } = serde_json::from_slice(heading)?;
                current = wanted(&cluster).then(|| {
                    let index = self.lane_of.get(&cluster).copied().unwrap_or_else(|| self.add_lane(cluster));
                    self.lanes[index].load(times, keys);
                    index
                });
            } else if let Some(index) = current {
                let loaded = self.lanes[index].judge.load(line.trim_ascii_end());
                loaded.map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))?;
            }
            line.clear();
        }
        for lane in self.lanes[first_new..].iter_mut().filter(|lane| lane.clock() != UNKNOWN) {
            self.merge.resume(lane.latest());
            lane.judge.advance(lane.clock(), &mut self.output.judged);
        }
        Ok(())
    }
}
