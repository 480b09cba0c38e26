//! The numbers that pleadings, bills and drafts print in the margin beside their lines.

use super::columns::NARROWEST_COLUMN;
use super::ends_sentence;
use super::spans::Span;

/// Returns how many went.
pub fn remove(spans: &mut Vec<Span>) -> usize {
    let is_number = |span: &Span| span.as_str().len() < 6 && span.as_str().bytes().all(|byte| byte.is_ascii_digit());
    let prose = || spans.iter().filter(|span| span.width() > NARROWEST_COLUMN * span.size);
    let (Some(left), Some(right)) =
        (prose().map(|span| span.left).reduce(f32::min), prose().map(|span| span.right).reduce(f32::max))
    else {
        return 0;
    };
    let mut gone = Vec::new();
    for is_left in [true, false] {
        let is_outside = |span: &Span| if is_left { span.right < left } else { span.left > right };
        let mut numbers: Vec<usize> =
            (0..spans.len()).filter(|&at| is_number(&spans[at]) && is_outside(&spans[at])).collect();
        numbers.sort_by(|&a, &b| spans[a].baseline.total_cmp(&spans[b].baseline));
        let value = |at: usize| spans[at].as_str().parse::<i32>().unwrap_or(0);
        for (step, fewest) in [(1, 4), (5, 3), (10, 3)] {
            let counts_on = |&a: &usize, &b: &usize| {
                value(b) - value(a) == step && (spans[a].right - spans[b].right).abs() < 1.5 * spans[a].size
            };
            let runs = numbers.chunk_by(counts_on).filter(|run| run.len() >= fewest && value(run[0]) % step == 0);
            gone.extend(runs.filter(|run| count_lines(run, spans, is_left, step as usize)).flatten());
        }
    }
    gone.sort_unstable();
    gone.iter().rev().for_each(|&at: &usize| _ = spans.remove(at));
    gone.len()
}

/// The numbers of a table or a list each begin a new item. These come evenly, whatever stands beside them.
fn count_lines(numbers: &[usize], spans: &[Span], is_left: bool, step: usize) -> bool {
    let beside = |&at: &usize| {
        let others = spans
            .iter()
            .enumerate()
            .filter(|(other, span)| *other != at && (span.baseline - spans[at].baseline).abs() < 0.5 * span.size);
        let others: Vec<&Span> = others.map(|(_, span)| span).collect();
        let nearest = others
            .iter()
            .copied()
            .min_by(|a, b| if is_left { a.left.total_cmp(&b.left) } else { b.right.total_cmp(&a.right) });
        (
            nearest,
            others
                .iter()
                .all(|span| span.width() > NARROWEST_COLUMN * span.size || span.as_str().parse::<u32>().is_ok()),
        )
    };
    let lines: Vec<_> = numbers.iter().map(beside).collect();
    let widest = lines.iter().filter_map(|(line, _)| Some((*line)?.width())).fold(0.0, f32::max);
    let is_cut = |&(line, is_alone): &(Option<&Span>, bool)| {
        line.is_some_and(|line| {
            is_alone
                && line.width() > (0.8 * widest).max(2.0 * NARROWEST_COLUMN * line.size)
                && !ends_sentence(line.as_str())
        })
    };
    let goes_on = |line: Option<&Span>| line.is_some_and(|line| !line.as_str().starts_with(char::is_uppercase));
    let cuts = lines.windows(2).filter(|pair| is_cut(&pair[0]) && (step > 1 || goes_on(pair[1].0))).count();
    let written = lines.iter().filter(|(line, _)| line.is_some()).count();
    let steps = numbers.windows(2).map(|pair| spans[pair[1]].baseline - spans[pair[0]].baseline);
    let are_spread = steps.into_iter().all(|distance| distance > 0.9 * step as f32 * spans[numbers[0]].size);
    are_spread
        && (cuts * 4 >= written.max(1)
            || lines.len() - written >= 4 && lines.iter().all(|(_, is_alone)| *is_alone)
            || lines.len() >= 20 && cuts > 1)
}
