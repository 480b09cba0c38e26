//! PDF's affine transformations.

use crate::page::Rect;

pub type Matrix = [f32; 6];

pub const IDENTITY: Matrix = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];

/// First `inner`, then `outer`.
pub fn product(inner: Matrix, outer: Matrix) -> Matrix {
    let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (inner, outer);
    [a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, e * g + f * i + k, e * h + f * j + l]
}

pub fn point(x: f32, y: f32, [a, b, c, d, e, f]: Matrix) -> (f32, f32) {
    (x * a + y * c + e, x * b + y * d + f)
}

pub fn moved(x: f32, y: f32, matrix: Matrix) -> Matrix {
    let ([a, b, c, d, ..], (e, f)) = (matrix, point(x, y, matrix));
    [a, b, c, d, e, f]
}

/// Around where a rectangle of two corners lands.
pub fn bounds([x0, y0, x1, y1]: [f32; 4], matrix: Matrix) -> Rect {
    Rect::around([(x0, y0), (x0, y1), (x1, y0), (x1, y1)].map(|(x, y)| point(x, y, matrix)))
}
