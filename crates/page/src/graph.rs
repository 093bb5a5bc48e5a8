//! The graph of stages, drawn like a commit history: a row per stage and a lane per line of data.
//!
//! Unlike boxes in layers, this stays legible for fifty stages and on a phone.

use super::StageProvenance;
use effortlab_report::figure::{
    Anchor, Canvas, Color, MUTED, Paint, TextStyle, series_color, text_width, truncated,
};
use effortlab_text::number::counted;

const ROW_HEIGHT: f64 = 40.0;
/// Room for the list of the stages that one reads.
const INPUTS_WIDTH: f64 = 270.0;
const LANE_WIDTH: f64 = 16.0;
/// Lanes reuse the first colours of the palette, which are the easiest to see.
const LANE_COLORS: usize = 6;

/// The graph as an SVG document.
pub fn draw(stages: &[StageProvenance]) -> String {
    let lanes = assign_lanes(stages);
    let at = |stage: usize| {
        (
            10.0 + lanes[stage] as f64 * LANE_WIDTH,
            14.0 + stage as f64 * ROW_HEIGHT,
        )
    };
    let color = |stage: usize| series_color(lanes[stage] % LANE_COLORS, LANE_COLORS);
    let mut canvas = Canvas::default();
    for (index, stage) in stages.iter().enumerate() {
        for &input in stage.inputs.iter().filter(|&&input| input < index) {
            let (from, to) = (at(input), at(index));
            let bend = (to.0 - from.0).clamp(-10.0, 10.0);
            let route = [from, (from.0, to.1 - bend.abs()), (from.0 + bend, to.1), to];
            canvas.path(&route, Paint::line(color(input), &[]));
        }
    }
    let left = 26.0
        + lanes
            .iter()
            .max()
            .map_or(0.0, |&lane| lane as f64 * LANE_WIDTH);
    let muted = TextStyle {
        color: MUTED,
        ..TextStyle::PLAIN
    };
    let mut width = left;
    for (index, stage) in stages.iter().enumerate() {
        let (x, y) = at(index);
        let fill = if stage.skipped == stage.tasks {
            Color::WHITE
        } else {
            color(index)
        };
        let reads: Vec<&str> = stage
            .inputs
            .iter()
            .filter_map(|&input| Some(stages.get(input)?.name.as_str()))
            .collect();
        let tooltip = if reads.is_empty() {
            String::new()
        } else {
            format!("reads {}", reads.join(", "))
        };
        canvas.marker(
            (x, y),
            0,
            Paint::fill(fill).outlined(color(index), 3.0),
            &tooltip,
        );

        let mut summary = format!("{}, {}", stage.kind, counted(stage.tasks, "task"));
        if stage.skipped > 0 {
            summary += &format!(", {} skipped", stage.skipped);
        }
        let summary_left = left + 1.25 * text_width(&stage.name) + 10.0;
        canvas.text(
            (left, y + 5.0),
            &stage.name,
            Anchor::Start,
            TextStyle {
                size: 14.0,
                ..TextStyle::BOLD
            },
        );
        canvas.text((summary_left, y + 5.0), &summary, Anchor::Start, muted);
        let inputs = truncated(&tooltip, INPUTS_WIDTH);
        canvas.text((left, y + 20.0), &inputs, Anchor::Start, muted);
        width = width
            .max(summary_left + text_width(&summary) + 4.0)
            .max(left + text_width(&inputs));
    }
    canvas.finish(
        width,
        stages.len() as f64 * ROW_HEIGHT,
        "The stages, and which reads which",
    )
}

/// Gives each stage the leftmost lane that is free. A lane is taken until the last stage that reads from it.
fn assign_lanes(stages: &[StageProvenance]) -> Vec<usize> {
    let mut last_reader: Vec<usize> = (0..stages.len()).collect();
    for (index, stage) in stages.iter().enumerate() {
        for &input in stage.inputs.iter().filter(|&&input| input < index) {
            last_reader[input] = index;
        }
    }
    let mut taken_until: Vec<usize> = Vec::new();
    let assign = |(index, &until): (usize, &usize)| {
        let lane = taken_until
            .iter()
            .position(|&end| end <= index)
            .unwrap_or(taken_until.len());
        taken_until.resize(taken_until.len().max(lane + 1), 0);
        taken_until[lane] = until;
        lane
    };
    last_reader.iter().enumerate().map(assign).collect()
}
