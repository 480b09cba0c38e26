//! Places on a page, in points from its top left corner.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl Rect {
    pub fn around(points: impl IntoIterator<Item = (f32, f32)>) -> Self {
        let dots = points.into_iter().map(|(x, y)| Self { left: x, top: y, right: x, bottom: y });
        dots.reduce(Self::union).unwrap_or_default()
    }

    pub fn width(self) -> f32 {
        self.right - self.left
    }

    pub fn height(self) -> f32 {
        self.bottom - self.top
    }

    /// 0 for what is left of two that do not meet.
    pub fn area(self) -> f32 {
        self.width().max(0.0) * self.height().max(0.0)
    }

    pub fn centre(self) -> (f32, f32) {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    pub fn corners(self) -> [(f32, f32); 4] {
        [(self.left, self.top), (self.right, self.top), (self.right, self.bottom), (self.left, self.bottom)]
    }

    pub fn contains(self, (x, y): (f32, f32)) -> bool {
        self.left <= x && x <= self.right && self.top <= y && y <= self.bottom
    }

    pub fn holds(self, other: Self) -> bool {
        self.contains((other.left, other.top)) && self.contains((other.right, other.bottom))
    }

    pub fn union(self, other: Self) -> Self {
        let (left, top) = (self.left.min(other.left), self.top.min(other.top));
        Self { left, top, right: self.right.max(other.right), bottom: self.bottom.max(other.bottom) }
    }

    pub fn intersection(self, other: Self) -> Self {
        let (left, top) = (self.left.max(other.left), self.top.max(other.top));
        Self { left, top, right: self.right.min(other.right), bottom: self.bottom.min(other.bottom) }
    }

    pub fn grown(self, x: f32, y: f32) -> Self {
        Self { left: self.left - x, top: self.top - y, right: self.right + x, bottom: self.bottom + y }
    }

    /// For one in fractions of the page, as a mark keeps them.
    pub fn edges(self) -> [u16; 4] {
        [self.left, self.top, self.right, self.bottom].map(|edge| (edge * 65_535.0) as u16)
    }
}

/// The page, turned so that some of its text runs to the right.
#[derive(Clone, Copy)]
pub struct Frame {
    sin: f32,
    cos: f32,
    page_size: (f32, f32),
}

impl Frame {
    /// `rotation` is in steps of 15 degrees.
    pub fn new(rotation: i8, page_size: (f32, f32)) -> Self {
        let (sin, cos) = if rotation == 0 { (0.0, 1.0) } else { (f32::from(rotation) * 15.0).to_radians().sin_cos() };
        Self { sin, cos, page_size }
    }

    pub fn turned_by(radians: f32, page_size: (f32, f32)) -> Self {
        Self { sin: radians.sin(), cos: radians.cos(), page_size }
    }

    pub fn point_from_page(self, (x, y): (f32, f32)) -> (f32, f32) {
        (x * self.cos + y * self.sin, y * self.cos - x * self.sin)
    }

    pub fn rect_from_page(self, area: Rect) -> Rect {
        if self.sin == 0.0 { area } else { Rect::around(area.corners().map(|corner| self.point_from_page(corner))) }
    }

    pub fn on_page(self, area: Rect) -> Rect {
        Self { sin: -self.sin, ..self }.rect_from_page(area)
    }

    /// On the page, in fractions of it.
    pub fn fractions(self, area: Rect) -> Rect {
        let (Rect { left, top, right, bottom }, (width, height)) = (self.on_page(area), self.page_size);
        Rect { left: left / width, top: top / height, right: right / width, bottom: bottom / height }
    }
}
