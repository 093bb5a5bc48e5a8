//! Colours that stay apart under the common kinds of colour blindness, and dash patterns as a second cue.

use super::Color;

/// Secondary text and lines.
pub const MUTED: Color = Color::hex(0x59636e);
/// Grid lines and empty cells.
pub const GRID_COLOR: Color = Color::hex(0xe4e7eb);

/// Okabe and Ito's palette, with its yellow last because it is the hardest to see on white.
const OKABE_ITO: [u32; 8] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0xd9c800,
];

/// Evenly spaced stops of the viridis map.
const VIRIDIS: [[u8; 3]; 5] = [
    [68, 1, 84],
    [59, 82, 139],
    [33, 145, 140],
    [94, 201, 98],
    [253, 231, 37],
];

/// Blue through white to vermilion, for values on both sides of zero.
const DIVERGING: [[u8; 3]; 3] = [[0, 90, 150], [247, 247, 247], [190, 70, 0]];

const DASHES: [&[f32]; 6] = [
    &[],
    &[7.0, 4.0],
    &[2.0, 3.0],
    &[9.0, 3.0, 2.0, 3.0],
    &[13.0, 4.0],
    &[9.0, 3.0, 2.0, 3.0, 2.0, 3.0],
];

/// The colour of series `index` of `count`. Too many for distinct hues are spread along viridis.
pub fn series_color(index: usize, count: usize) -> Color {
    match OKABE_ITO.get(index) {
        Some(color) if count <= OKABE_ITO.len() => Color::hex(*color),
        _ => Color(blend(
            &VIRIDIS,
            0.92 * index as f64 / (count.max(2) - 1) as f64,
        )),
    }
}

/// The dashes of level `index`; empty for a solid line.
pub fn dash_pattern(index: usize) -> &'static [f32] {
    DASHES[index % DASHES.len()]
}

/// Maps a heat map's values to colours.
pub struct ColorScale {
    pub least: f64,
    pub greatest: f64,
}

impl ColorScale {
    /// A scale that covers `values`, centred on zero if they lie on both sides of it.
    pub fn covering(values: impl Iterator<Item = f64>) -> Option<Self> {
        let (least, greatest) = super::scale::extent(values)?;
        let reach = greatest.max(-least);
        Some(match least < 0.0 && greatest > 0.0 {
            true => Self {
                least: -reach,
                greatest: reach,
            },
            false => Self { least, greatest },
        })
    }

    /// The fill for `value`, and a colour of text that can be read on it.
    pub fn colors(&self, value: f64) -> (Color, Color) {
        let span = self.greatest - self.least;
        let fraction = if span > 0.0 {
            (value - self.least) / span
        } else {
            0.5
        };
        let diverges = self.least < 0.0 && self.greatest > 0.0;
        let fill = blend(if diverges { &DIVERGING } else { &VIRIDIS }, fraction);
        let [red, green, blue] = fill.map(f64::from);
        let is_light = 0.299 * red + 0.587 * green + 0.114 * blue > 130.0;
        (
            Color(fill),
            if is_light { Color::BLACK } else { Color::WHITE },
        )
    }
}

fn blend(stops: &[[u8; 3]], fraction: f64) -> [u8; 3] {
    let position = fraction.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let lower = (position as usize).min(stops.len() - 2);
    let weight = position - lower as f64;
    [0, 1, 2].map(|channel| {
        let (from, to) = (
            f64::from(stops[lower][channel]),
            f64::from(stops[lower + 1][channel]),
        );
        (from + (to - from) * weight).round() as u8
    })
}
