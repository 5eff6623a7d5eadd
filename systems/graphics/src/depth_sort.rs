//! Sorting what is blended from the back to the front, in parallel.
//!
//! It is a sample sort. A few items give the depths that part the rest into bands of about equal size.
//! Then each run of the input deals its items into the bands, and each band gathers and sorts its own.

use purlin::TaskManager;

/// The items in a band, roughly, and the most bands.
const BAND: usize = 2048;
const MAX_BANDS: usize = 64;
const SAMPLES_A_BAND: usize = 8;

/// The distance, inverted, above the item's number. So no two are equal, and ties keep their order.
type Key = u64;

/// Its buffers are kept from frame to frame.
pub(crate) struct DepthSort<T> {
    /// Each run's items for each band.
    dealt: Vec<Vec<Vec<(Key, T)>>>,
    bands: Vec<Vec<(Key, T)>>,
}

impl<T> Default for DepthSort<T> {
    fn default() -> Self {
        Self { dealt: Vec::new(), bands: Vec::new() }
    }
}

impl<T: Copy + Send + Sync> DepthSort<T> {
    /// Puts the items of some lists into `sorted` from `first` on, the farthest first. `item` is given a list's
    /// number and a place in it, and returns the item with its squared distance, or `None` to leave it out.
    pub fn sort(
        &mut self,
        lengths: impl Iterator<Item = usize>,
        item: impl Fn(usize, usize) -> Option<(f32, T)> + Sync,
        (sorted, first): (&mut Vec<T>, usize),
        tasks: &TaskManager,
    ) {
        let (mut starts, mut total) = (Vec::new(), 0);
        for length in lengths {
            starts.push(total);
            total += length;
        }
        let keyed = |number: usize| {
            let list = starts.partition_point(|&start| start <= number) - 1;
            let (distance, item) = item(list, number - starts[list])?;
            Some((Key::from(!distance.to_bits()) << 32 | number as Key, item))
        };

        let count = total.div_ceil(BAND).min(MAX_BANDS);
        let wanted = if count > 1 { count * SAMPLES_A_BAND } else { 0 };
        let mut samples: Vec<Key> = (0..wanted).filter_map(|at| Some(keyed(at * total / wanted)?.0)).collect();
        samples.sort_unstable();
        let splitters: Vec<Key> =
            (1..count).filter_map(|band| samples.get(band * samples.len() / count).copied()).collect();

        self.dealt.resize_with(count, Vec::new);
        tasks.for_each(&mut self.dealt, |run, bands| {
            bands.resize_with(count, Vec::new);
            bands.iter_mut().for_each(Vec::clear);
            for (key, item) in (run * total / count..(run + 1) * total / count).filter_map(keyed) {
                bands[splitters.partition_point(|&splitter| splitter <= key)].push((key, item));
            }
        });
        self.bands.resize_with(count, Vec::new);
        tasks.for_each(&mut self.bands, |at, band| {
            band.clear();
            self.dealt.iter().for_each(|run| band.extend_from_slice(&run[at]));
            band.sort_unstable_by_key(|(key, _)| *key);
        });

        let Some(&(_, filler)) = self.bands.iter().flatten().next() else { return sorted.truncate(first) };
        sorted.resize(first + self.bands.iter().map(Vec::len).sum::<usize>(), filler);
        let mut room = &mut sorted[first..];
        let mut parts: Vec<_> = self.bands.iter().filter_map(|band| room.split_off_mut(..band.len())).collect();
        tasks.for_each(&mut parts, |at, part| {
            part.iter_mut().zip(&self.bands[at]).for_each(|(place, (_, item))| *place = *item);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort_at_any_size_and_with_any_share_left_out() {
        let (mut rng, tasks) = (purlin::Rng::new(9), TaskManager::new(3).unwrap());
        let (mut sort, mut sorted) = (DepthSort::default(), vec![(7, 7)]);
        for total in [200_000, 0, 1, BAND, BAND + 1, 10_000] {
            for (depths, kept) in [(1, 1.0), (50, 0.5), (1 << 20, 0.9), (9, 0.001)] {
                let lists = [total / 3, 0, total - total / 3].map(|length| -> Vec<Option<f32>> {
                    (0..length).map(|_| rng.chance(kept).then(|| rng.below(depths) as f32)).collect()
                });
                let item = |list: usize, at: usize| Some((lists[list][at]?, (list, at)));
                sort.sort(lists.iter().map(Vec::len), item, (&mut sorted, 1), &tasks);

                let all = (0..3).flat_map(|list| (0..lists[list].len()).map(move |at| (list, at)));
                let mut expected: Vec<_> = all.filter_map(|(list, at)| item(list, at)).collect();
                expected.sort_by(|a, b| b.0.total_cmp(&a.0));
                assert!(sorted[0] == (7, 7) && sorted[1..].iter().eq(expected.iter().map(|(_, item)| item)));
            }
        }
    }
}
