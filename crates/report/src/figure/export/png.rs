//! A scene as a PNG file.

use tiny_skia::{
    Color, FillRule, LineJoin, Paint, PathBuilder, Pixmap, Stroke, StrokeDash, Transform,
};
use ttf_parser::{GlyphId, OutlineBuilder};

use super::scene::{Item, Scene};
use crate::figure;

const MAX_PIXELS: f64 = 1e8;
const INCHES_PER_METRE: f64 = 1.0 / 0.0254;

/// The file, `inches` wide. It states its resolution, so that it prints at that width.
pub fn write(scene: &Scene, inches: f64, dpi: u32, stamp: &str) -> Result<Vec<u8>, String> {
    let width = (inches * f64::from(dpi)).round();
    let scale = width / scene.size.0;
    let height = (scene.size.1 * scale).round();
    let too_large = || format!("{width} by {height} pixels are over the limit of {MAX_PIXELS}");
    let pixmap = (width * height <= MAX_PIXELS).then(|| Pixmap::new(width as u32, height as u32));
    let mut pixmap = pixmap.flatten().ok_or_else(too_large)?;
    pixmap.fill(Color::WHITE);
    for item in &scene.items {
        draw(
            &mut pixmap,
            scene,
            item,
            Transform::from_scale(scale as f32, scale as f32),
        );
    }

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixmap.width(), pixmap.height());
    (encoder.add_text_chunk("Source".to_owned(), stamp.to_owned()))
        .map_err(|error| error.to_string())?;
    encoder.set_color(png::ColorType::Rgb);
    let per_metre = (f64::from(dpi) * INCHES_PER_METRE).round() as u32;
    encoder.set_pixel_dims(Some(png::PixelDimensions {
        xppu: per_metre,
        yppu: per_metre,
        unit: png::Unit::Meter,
    }));
    // The other levels go through zlib-rs, which picks its routines by processor.
    encoder.set_compression(png::Compression::Fast);
    let mut opaque = Vec::with_capacity(pixmap.data().len() / 4 * 3);
    (pixmap.data().chunks_exact(4)).for_each(|pixel| opaque.extend_from_slice(&pixel[..3]));
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&opaque)?;
        writer.finish()
    });
    written.map_err(|error| error.to_string())?;
    Ok(file)
}

fn solid(figure::Color([red, green, blue]): figure::Color, opacity: f32) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, (opacity * 255.0).round() as u8);
    paint
}

fn draw(pixmap: &mut Pixmap, scene: &Scene, item: &Item, scale: Transform) {
    match item {
        Item::Outline {
            points,
            is_closed,
            paint,
        } => {
            let mut path = PathBuilder::new();
            path.move_to(points[0].0, points[0].1);
            points[1..].iter().for_each(|&(x, y)| path.line_to(x, y));
            if *is_closed {
                path.close();
            }
            let Some(path) = path.finish() else { return };
            if let Some(color) = paint.fill {
                let fill = solid(color, paint.fill_opacity);
                pixmap.fill_path(&path, &fill, FillRule::Winding, scale, None);
            }
            if let Some(color) = paint.stroke {
                let stroke = Stroke {
                    width: paint.width,
                    line_join: if paint.has_round_joins {
                        LineJoin::Round
                    } else {
                        LineJoin::Miter
                    },
                    dash: StrokeDash::new(paint.dashes.to_vec(), 0.0),
                    ..Stroke::default()
                };
                pixmap.stroke_path(
                    &path,
                    &solid(color, paint.stroke_opacity),
                    &stroke,
                    scale,
                    None,
                );
            }
        }
        Item::Text {
            font,
            glyphs,
            matrix,
            color,
        } => {
            let (font, [a, b, c, d, e, f]) = (&scene.fonts[*font], *matrix);
            let (unit, mut along) = (font.ems(1) as f32, 0.0);
            for glyph in glyphs {
                let mut outline = Outline(PathBuilder::new());
                font.face.outline_glyph(GlyphId(glyph.id), &mut outline);
                let place = (scale.pre_concat(Transform::from_row(a, b, c, d, e, f)))
                    .pre_translate(along, 0.0)
                    .pre_scale(unit, unit);
                if let Some(path) = outline.0.finish() {
                    pixmap.fill_path(&path, &solid(*color, 1.0), FillRule::Winding, place, None);
                }
                along += font.advance(glyph.id) as f32;
            }
        }
    }
}

/// Collects a glyph's outline.
struct Outline(PathBuilder);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
