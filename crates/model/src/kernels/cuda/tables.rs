//! Lays attention's work out in tables, for the kernels' `Task` and `KeyTile`.

use super::CudaKv;

/// Keys in a tile.
pub const TILE: usize = 64;
/// A shorter start is not worth a launch of its own.
const LEAST_SHARED_TILES: usize = 32;

/// The work of one launch.
pub struct Tables {
    /// Queries in a task, and for each token.
    rows: usize,
    group: usize,
    pub tasks: Vec<[u64; 6]>,
    pub tiles: Vec<[u64; 4]>,
    /// The most keys of a task.
    pub longest: usize,
}

impl Tables {
    pub fn new(rows: usize, group: usize) -> Self {
        Self { rows, group, tasks: Vec::new(), tiles: Vec::new(), longest: 0 }
    }

    /// Has the batch's `tokens` attend to so many `keys`, whose tiles must be added next. The first token stands at
    /// `position` among them, or after them all.
    pub fn add_tasks(&mut self, tokens: std::ops::Range<usize>, position: usize, keys: usize) {
        // The longest come first, so that they do not end last.
        for row in (0..tokens.len() * self.group).step_by(self.rows).rev() {
            self.tasks
                .push([tokens.start, tokens.len(), position, self.tiles.len(), keys, row].map(|word| word as u64));
        }
        self.longest = self.longest.max(keys);
    }

    fn add_tiles(&mut self, kv: &CudaKv, tiles: std::ops::Range<usize>) {
        self.tiles.extend(kv.addresses(tiles).map(|[keys, values]| [keys, values, u32::MAX.into(), u32::MAX.into()]));
    }

    /// For sequences whose KV holds so many new tokens. Neighbours that begin with the same tiles, as questions on one
    /// document do, read those once and together: the first tables are of such starts, and the second of the rest.
    pub fn of_sequences(mut sequences: &[(&mut CudaKv, usize)], rows: usize, group: usize) -> [Self; 2] {
        let (mut starts, mut rests, mut token) = (Self::new(rows, group), Self::new(rows, group), 0);
        while let [(first, count), others @ ..] = sequences {
            let least = LEAST_SHARED_TILES.max(first.length / TILE / 2);
            let common = others.iter().map(|(other, _)| first.tiles_shared_with(other));
            let common: Vec<_> = common.take_while(|&tiles| tiles >= least).collect();
            let shared = common.iter().min().copied().unwrap_or(0);
            let together = count + others[..common.len()].iter().map(|(_, count)| count).sum::<usize>();
            starts.add_tasks(token..token + together, shared * TILE, shared * TILE);
            starts.add_tiles(first, 0..shared);
            for (kv, count) in &sequences[..=common.len()] {
                let keys = kv.length - shared * TILE;
                rests.add_tasks(token..token + count, keys - count, keys);
                rests.add_tiles(kv, shared..kv.length.div_ceil(TILE));
                token += count;
            }
            sequences = &others[common.len()..];
        }
        [starts, rests]
    }
}
