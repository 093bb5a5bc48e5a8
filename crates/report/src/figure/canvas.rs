//! The few SVG shapes that figures are made of. All text passes through here, and is escaped here.
//!
//! No element has an id or a class, so any number of drawings can share one page.

use super::FONT_SIZE;
use crate::{escape, math};

/// The radius of a round marker.
pub(super) const MARKER_RADIUS: f64 = 3.2;

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// A drawing, which can be written as an SVG document or exported.
#[derive(Default)]
pub struct Canvas {
    pub(super) shapes: Vec<Shape>,
}

pub(super) struct Shape {
    pub geometry: Geometry,
    /// SVG attributes, and never users' text.
    pub style: String,
    /// The words of a text, or the tooltip of any other shape.
    pub text: String,
}

pub(super) enum Geometry {
    Line(Vec<(f64, f64)>),
    Polygon(Vec<(f64, f64)>),
    Circle((f64, f64)),
    Cross((f64, f64)),
    Text {
        at: (f64, f64),
        anchor: Anchor,
        degrees: u32,
    },
}

impl Canvas {
    /// A straight line. `style` holds SVG attributes, and never users' text.
    pub fn line(&mut self, from: (f64, f64), to: (f64, f64), style: &str) {
        self.path(&[from, to], style);
    }

    /// An open line through `points`.
    pub fn path(&mut self, points: &[(f64, f64)], style: &str) {
        self.push(Geometry::Line(points.to_vec()), style, "");
    }

    /// A closed shape, with a `tooltip` unless that is empty.
    pub fn polygon(&mut self, points: &[(f64, f64)], style: &str, tooltip: &str) {
        self.push(Geometry::Polygon(points.to_vec()), style, tooltip);
    }

    /// A rectangle between two opposite corners.
    pub fn rectangle(&mut self, from: (f64, f64), to: (f64, f64), style: &str, tooltip: &str) {
        self.polygon(&[from, (to.0, from.1), to, (from.0, to.1)], style, tooltip);
    }

    /// One of several shapes, so that series differ in more than colour.
    pub fn marker(&mut self, (x, y): (f64, f64), shape: usize, style: &str, tooltip: &str) {
        let corners: &[(f64, f64)] = match shape % 5 {
            0 => return self.push(Geometry::Circle((x, y)), style, tooltip),
            1 => &[(-2.9, -2.9), (2.9, -2.9), (2.9, 2.9), (-2.9, 2.9)],
            2 => &[(0.0, -4.0), (3.8, 2.8), (-3.8, 2.8)],
            3 => &[(0.0, -4.1), (4.1, 0.0), (0.0, 4.1), (-4.1, 0.0)],
            _ => &[(0.0, 4.0), (3.8, -2.8), (-3.8, -2.8)],
        };
        let points: Vec<_> = corners.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        self.polygon(&points, style, tooltip);
    }

    /// The cross that stands for an undefined value.
    pub fn cross(&mut self, at: (f64, f64), color: &str, tooltip: &str) {
        let style = format!("stroke=\"{color}\" stroke-width=\"1.8\"");
        self.push(Geometry::Cross(at), &style, tooltip);
    }

    /// Text whose baseline passes through `at`.
    pub fn text(&mut self, at: (f64, f64), text: &str, anchor: Anchor, style: &str) {
        self.rotated_text(at, text, anchor, 0, style);
    }

    /// Text rotated anticlockwise about `at`.
    pub fn rotated_text(
        &mut self,
        at: (f64, f64),
        text: &str,
        anchor: Anchor,
        degrees: u32,
        style: &str,
    ) {
        self.push(
            Geometry::Text {
                at,
                anchor,
                degrees,
            },
            style,
            text,
        );
    }

    /// The finished document, on white so that it reads on any background.
    pub fn finish(self, width: f64, height: f64, title: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" role=\"img\" aria-label=\"{}\" \
             font-family=\"Helvetica, Arial, sans-serif\" font-size=\"{FONT_SIZE}\" fill=\"{}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n{}</svg>\n",
            escape::xml(title),
            super::palette::TEXT_COLOR,
            String::from_iter(self.shapes.iter().map(Shape::svg))
        )
    }

    fn push(&mut self, geometry: Geometry, style: &str, text: &str) {
        self.shapes.push(Shape {
            geometry,
            style: style.to_owned(),
            text: text.to_owned(),
        });
    }
}

impl Shape {
    fn svg(&self) -> String {
        let style = &self.style;
        let (element, place) = match self.geometry {
            Geometry::Line(ref points) => {
                ("path", format!("d=\"{}\" fill=\"none\"", outline(points)))
            }
            Geometry::Polygon(ref points) => ("path", format!("d=\"{}Z\"", outline(points))),
            Geometry::Circle((x, y)) => (
                "circle",
                format!("cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{MARKER_RADIUS}\""),
            ),
            Geometry::Cross((x, y)) => (
                "path",
                format!("d=\"M{:.1} {:.1}l8 8m0 -8l-8 8\"", x - 4.0, y - 4.0),
            ),
            Geometry::Text {
                at: (x, y),
                anchor,
                degrees,
            } => {
                let anchor = match anchor {
                    Anchor::Start => "",
                    Anchor::Middle => " text-anchor=\"middle\"",
                    Anchor::End => " text-anchor=\"end\"",
                };
                let turn = match degrees {
                    0 => String::new(),
                    _ => format!(" transform=\"rotate(-{degrees} {x:.1} {y:.1})\""),
                };
                let text = svg_text(&self.text);
                return format!(
                    "<text x=\"{x:.1}\" y=\"{y:.1}\"{anchor}{turn} {style}>{text}</text>\n"
                );
            }
        };
        match escape::xml(&math::plain(&self.text)).as_str() {
            "" => format!("<{element} {place} {style}/>\n"),
            tooltip => format!("<{element} {place} {style}><title>{tooltip}</title></{element}>\n"),
        }
    }
}

/// The content of a `text` element, with a `tspan` for each run of a formula.
fn svg_text(text: &str) -> String {
    if !math::has_formula(text) {
        return escape::xml(text);
    }
    let mut rise = 0.0;
    let tspan = |span: math::Span| {
        let drop = (std::mem::replace(&mut rise, span.rise()) - span.rise()) * FONT_SIZE;
        let italic = if span.italic {
            " font-style=\"italic\""
        } else {
            ""
        };
        let (size, text) = (100.0 * span.size(), escape::xml(&span.text));
        format!("<tspan dy=\"{drop:.1}\" font-size=\"{size}%\"{italic}>{text}</tspan>")
    };
    math::spans(text).into_iter().map(tspan).collect()
}

fn outline(points: &[(f64, f64)]) -> String {
    let step = |(index, (x, y)): (usize, &(f64, f64))| {
        format!("{}{x:.1} {y:.1}", if index == 0 { 'M' } else { 'L' })
    };
    points.iter().enumerate().map(step).collect()
}

/// A slightly generous estimate of `text`'s width at 12 pixels, since the reader's font cannot be measured.
pub fn text_width(text: &str) -> f64 {
    let width = |character: char| match character {
        'i' | 'j' | 'l' | '.' | ',' | ':' | ';' | '\'' | '|' | 'I' | ' ' | 'f' | 't' => 3.5,
        'r' | '(' | ')' | '-' => 4.2,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 10.8,
        'A'..='Z' => 8.6,
        '\u{2e80}'.. => 12.5,
        _ => 6.9,
    };
    if !math::has_formula(text) {
        return text.chars().map(width).sum();
    }
    let of_span = |span: &math::Span| span.size() * text_width(&span.text.replace('\u{a0}', " "));
    math::spans(text).iter().map(of_span).sum()
}

/// `text` cut to `width` pixels, with an ellipsis if anything was cut.
pub fn truncated(text: &str, width: f64) -> String {
    if text_width(text) <= width {
        return text.to_owned();
    }
    let mut kept = String::new();
    for character in math::plain(text).chars() {
        kept.push(character);
        if text_width(&kept) + 12.0 > width {
            kept.pop();
            break;
        }
    }
    kept + "…"
}

/// `text` broken between words into lines of at most `width` pixels; a longer word gets a line to itself.
pub fn wrapped(text: &str, width: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if text_width(line) + text_width(word) + 3.5 <= width => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
