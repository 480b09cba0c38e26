//! Finds the grids that a page's rules draw.

use super::Rect;

/// In points: rules this close are one, or meet.
const SLACK: f32 = 3.0;
const SHORTEST_RULE: f32 = 5.0;
/// In each direction. More make a drawing.
const MOST_RULES: usize = 600;

/// Level or upright: where it lies, and from where to where it runs.
#[derive(Clone, Copy)]
struct Rule {
    at: f32,
    from: f32,
    to: f32,
}

impl Rule {
    fn reaches(self, place: f32) -> bool {
        self.from - SLACK <= place && place <= self.to + SLACK
    }
}

pub struct Grid {
    /// The edges of its columns and of its rows, ascending.
    pub xs: Vec<f32>,
    pub ys: Vec<f32>,
    level: Vec<Rule>,
    upright: Vec<Rule>,
}

impl Grid {
    /// The row and the column.
    pub fn cell_at(&self, (x, y): (f32, f32)) -> Option<(usize, usize)> {
        let between = |edges: &[f32], place| {
            edges.partition_point(|&edge| edge < place).checked_sub(1).filter(|at| at + 1 < edges.len())
        };
        between(&self.ys, y).zip(between(&self.xs, x))
    }

    /// Whether the cell is merged with the one to its left.
    pub fn is_open_left(&self, row: usize, column: usize) -> bool {
        column > 0 && !is_ruled(&self.upright, self.xs[column], (self.ys[row] + self.ys[row + 1]) / 2.0)
    }

    pub fn is_open_above(&self, row: usize, column: usize) -> bool {
        row > 0 && !is_ruled(&self.level, self.ys[row], (self.xs[column] + self.xs[column + 1]) / 2.0)
    }
}

fn is_ruled(rules: &[Rule], at: f32, place: f32) -> bool {
    rules.iter().any(|rule| (rule.at - at).abs() <= 1.5 * SLACK && rule.from <= place && place <= rule.to)
}

/// Those of two columns or more, the smallest first, since one may lie in another's cell.
pub fn grids(rules: &[Rect]) -> Vec<Grid> {
    let level = rules.iter().filter(|rule| rule.width() > rule.height());
    let upright = rules.iter().filter(|rule| rule.width() < rule.height());
    let mut upright = merged(upright.map(|rule| Rule { at: rule.centre().0, from: rule.top, to: rule.bottom }));
    let mut level = merged(level.map(|rule| Rule { at: rule.centre().1, from: rule.left, to: rule.right }));
    let mut grids = Vec::new();
    while let Some(first) = upright.pop().filter(|_| upright.len().max(level.len()) < MOST_RULES) {
        let (mut own_upright, mut own_level, mut seen) = (vec![first], Vec::new(), [0, 0]);
        let meets =
            |rules: &[Rule], other: &Rule| rules.iter().any(|rule| rule.reaches(other.at) && other.reaches(rule.at));
        while seen[0] < own_upright.len() {
            own_level.extend(level.extract_if(.., |other| meets(&own_upright[seen[0]..], other)));
            seen[0] = own_upright.len();
            own_upright.extend(upright.extract_if(.., |other| meets(&own_level[seen[1]..], other)));
            seen[1] = own_level.len();
        }
        let (xs, ys) = (edges(&own_upright, &own_level), edges(&own_level, &own_upright));
        if xs.len() > 2 && !own_level.is_empty() {
            grids.push(Grid { xs, ys, level: own_level, upright: own_upright });
        }
    }
    let area = |grid: &Grid| (grid.xs[grid.xs.len() - 1] - grid.xs[0]) * (grid.ys[grid.ys.len() - 1] - grid.ys[0]);
    grids.sort_by(|a, b| area(a).total_cmp(&area(b)));
    grids
}

/// A table is often drawn a cell's side at a time.
fn merged(rules: impl Iterator<Item = Rule>) -> Vec<Rule> {
    let (mut rules, mut whole) = (rules.collect::<Vec<_>>(), Vec::<Rule>::new());
    rules.sort_by(|a, b| a.at.total_cmp(&b.at));
    for line in rules.chunk_by_mut(|a, b| b.at - a.at < 1.0) {
        line.sort_by(|a, b| a.from.total_cmp(&b.from));
        let start = whole.len();
        for rule in line {
            match whole[start..].last_mut().filter(|last| last.reaches(rule.from)) {
                Some(last) => last.to = last.to.max(rule.to),
                None => whole.push(*rule),
            }
        }
    }
    whole.retain(|rule| rule.to - rule.from >= SHORTEST_RULE);
    whole
}

/// A table with no frame ends where the rules `across` do.
fn edges(rules: &[Rule], across: &[Rule]) -> Vec<f32> {
    let ends =
        [across.iter().map(|rule| rule.from).reduce(f32::min), across.iter().map(|rule| rule.to).reduce(f32::max)];
    let mut edges: Vec<f32> = rules.iter().map(|rule| rule.at).chain(ends.into_iter().flatten()).collect();
    edges.sort_by(f32::total_cmp);
    edges.dedup_by(|next, kept| *next - *kept <= 1.5 * SLACK);
    edges
}
