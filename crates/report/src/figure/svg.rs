//! A drawing as an SVG document. All its text passes through here, and is escaped here.
//!
//! No element has an id or a class, so any number of drawings can share one page.

use itertools::Itertools;

use super::canvas::{Anchor, Canvas, Geometry, MARKER_RADIUS, Shape, Text};
use super::{FONT_SIZE, Paint, TextStyle};
use crate::{escape, math};

impl Canvas {
    /// The finished document, on white so that it reads on any background.
    pub fn finish(self, width: f64, height: f64, title: &str) -> String {
        let element = |shape: &Shape| match shape {
            Shape::Outline {
                geometry,
                paint,
                tooltip,
            } => outline_element(geometry, paint, tooltip),
            Shape::Text(text) => text_element(text),
        };
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" role=\"img\" aria-label=\"{}\" \
             font-family=\"Helvetica, Arial, sans-serif\" font-size=\"{FONT_SIZE}\" fill=\"{}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n{}</svg>\n",
            escape::xml(title),
            TextStyle::PLAIN.color,
            self.shapes.iter().map(element).join("")
        )
    }
}

/// The attributes that have a value.
fn attributes<const N: usize>(all: [(&str, Option<String>); N]) -> String {
    let written = |(name, value): (&str, Option<String>)| Some(format!(" {name}=\"{}\"", value?));
    all.into_iter().filter_map(written).collect()
}

fn outline_element(geometry: &Geometry, paint: &Paint, tooltip: &str) -> String {
    let (element, place) = match *geometry {
        Geometry::Line(ref points) => ("path", format!("d=\"{}\" fill=\"none\"", outline(points))),
        Geometry::Polygon(ref points) => ("path", format!("d=\"{}Z\"", outline(points))),
        Geometry::Circle((x, y)) => (
            "circle",
            format!("cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{MARKER_RADIUS}\""),
        ),
        Geometry::Cross((x, y)) => (
            "path",
            format!("d=\"M{:.1} {:.1}l8 8m0 -8l-8 8\"", x - 4.0, y - 4.0),
        ),
    };
    let unless_one = |number: f32| (number != 1.0).then(|| number.to_string());
    let dashes = (!paint.dashes.is_empty()).then(|| paint.dashes.iter().join(" "));
    let style = attributes([
        ("fill", paint.fill.map(|color| color.to_string())),
        ("fill-opacity", unless_one(paint.fill_opacity)),
        ("stroke", paint.stroke.map(|color| color.to_string())),
        ("stroke-opacity", unless_one(paint.stroke_opacity)),
        ("stroke-width", unless_one(paint.width)),
        (
            "stroke-linejoin",
            paint.has_round_joins.then(|| "round".into()),
        ),
        ("stroke-dasharray", dashes),
    ]);
    match escape::xml(&math::plain(tooltip)).as_str() {
        "" => format!("<{element} {place}{style}/>\n"),
        tooltip => format!("<{element} {place}{style}><title>{tooltip}</title></{element}>\n"),
    }
}

fn text_element(text: &Text) -> String {
    let ((x, y), degrees) = (text.at, text.degrees);
    let TextStyle {
        color,
        size,
        is_bold,
    } = text.style;
    let anchor = match text.anchor {
        Anchor::Start => None,
        Anchor::Middle => Some("middle".into()),
        Anchor::End => Some("end".into()),
    };
    let turn = (degrees > 0).then(|| format!("rotate(-{degrees} {x:.1} {y:.1})"));
    let is_colored = color != TextStyle::PLAIN.color;
    let style = attributes([
        ("text-anchor", anchor),
        ("transform", turn),
        ("fill", is_colored.then(|| color.to_string())),
        ("font-size", (size != FONT_SIZE).then(|| size.to_string())),
        ("font-weight", is_bold.then(|| "bold".into())),
    ]);
    let content = svg_text(&text.words);
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\"{style}>{content}</text>\n")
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
