//! The few SVG shapes that figures are made of. All text passes through here, and is escaped here.
//!
//! No element has an id or a class, so any number of drawings can share one page.

use crate::report::escape;

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// A builder of an SVG document.
#[derive(Default)]
pub struct Canvas {
    body: String,
}

impl Canvas {
    /// A straight line. `style` holds SVG attributes, and never users' text.
    pub fn line(&mut self, from: (f64, f64), to: (f64, f64), style: &str) {
        self.path(&[from, to], style);
    }

    /// An open line through `points`.
    pub fn path(&mut self, points: &[(f64, f64)], style: &str) {
        self.body += &format!("<path d=\"{}\" fill=\"none\" {style}/>\n", outline(points));
    }

    /// A closed shape, with a `tooltip` unless that is empty.
    pub fn polygon(&mut self, points: &[(f64, f64)], style: &str, tooltip: &str) {
        self.shape(
            "path",
            &format!("d=\"{}Z\" {style}", outline(points)),
            tooltip,
        );
    }

    /// A rectangle between two opposite corners.
    pub fn rectangle(&mut self, from: (f64, f64), to: (f64, f64), style: &str, tooltip: &str) {
        self.polygon(&[from, (to.0, from.1), to, (from.0, to.1)], style, tooltip);
    }

    /// One of several shapes, so that series differ in more than colour.
    pub fn marker(&mut self, (x, y): (f64, f64), shape: usize, style: &str, tooltip: &str) {
        let corners: &[(f64, f64)] = match shape % 5 {
            0 => {
                let circle = format!("cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3.2\" {style}");
                return self.shape("circle", &circle, tooltip);
            }
            1 => &[(-2.9, -2.9), (2.9, -2.9), (2.9, 2.9), (-2.9, 2.9)],
            2 => &[(0.0, -4.0), (3.8, 2.8), (-3.8, 2.8)],
            3 => &[(0.0, -4.1), (4.1, 0.0), (0.0, 4.1), (-4.1, 0.0)],
            _ => &[(0.0, 4.0), (3.8, -2.8), (-3.8, -2.8)],
        };
        let points: Vec<_> = corners.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        self.polygon(&points, style, tooltip);
    }

    /// The cross that stands for an undefined value.
    pub fn cross(&mut self, (x, y): (f64, f64), color: &str, tooltip: &str) {
        let strokes = format!("M{:.1} {:.1}l8 8m0 -8l-8 8", x - 4.0, y - 4.0);
        let attributes = format!("d=\"{strokes}\" stroke=\"{color}\" stroke-width=\"1.8\"");
        self.shape("path", &attributes, tooltip);
    }

    /// Text whose baseline passes through `at`.
    pub fn text(&mut self, at: (f64, f64), text: &str, anchor: Anchor, style: &str) {
        let anchor = match anchor {
            Anchor::Start => "",
            Anchor::Middle => " text-anchor=\"middle\"",
            Anchor::End => " text-anchor=\"end\"",
        };
        let (x, y, text) = (at.0, at.1, escape::xml(text));
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\"{anchor} {style}>{text}</text>\n");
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
        let turn = format!(
            "transform=\"rotate(-{degrees} {:.1} {:.1})\" {style}",
            at.0, at.1
        );
        self.text(at, text, anchor, &turn);
    }

    /// The finished document, on white so that it reads on any background.
    pub fn finish(self, width: f64, height: f64, title: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" role=\"img\" aria-label=\"{}\" \
             font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"{}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n{}</svg>\n",
            escape::xml(title),
            super::palette::TEXT_COLOR,
            self.body
        )
    }

    fn shape(&mut self, element: &str, attributes: &str, tooltip: &str) {
        self.body += &match tooltip {
            "" => format!("<{element} {attributes}/>\n"),
            _ => format!(
                "<{element} {attributes}><title>{}</title></{element}>\n",
                escape::xml(tooltip)
            ),
        };
    }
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
    text.chars().map(width).sum()
}

/// `text` cut to `width` pixels, with an ellipsis if anything was cut.
pub fn truncated(text: &str, width: f64) -> String {
    if text_width(text) <= width {
        return text.to_owned();
    }
    let mut kept = String::new();
    for character in text.chars() {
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
