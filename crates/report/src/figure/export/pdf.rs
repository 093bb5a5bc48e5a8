//! A scene as a PDF file of one page, with its text as text in an embedded subset of the font.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;

use super::font::Font;
use super::scene::{Item, Scene};
use crate::figure::{Color, Paint};

const FONT_NAMES: [Name; 2] = [Name(b"Regular"), Name(b"Bold")];

const IDENTITY: SystemInfo = SystemInfo {
    registry: Str(b"Adobe"),
    ordering: Str(b"Identity"),
    supplement: 0,
};

/// The glyphs of one font that the page uses.
struct Subset {
    ids: GlyphRemapper,
    /// By the glyph's id in the subset.
    characters: BTreeMap<u16, char>,
}

/// The file, `width` points wide.
pub fn write(scene: &Scene, width: f64, stamp: &str) -> Result<Vec<u8>, String> {
    let scale = width / scene.size.0;
    let height = (scene.size.1 * scale) as f32;
    let mut subsets = [(); 2].map(|()| Subset {
        ids: GlyphRemapper::new(),
        characters: BTreeMap::new(),
    });
    let mut opacities = IndexSet::new();
    let mut content = Content::new();
    content.transform([scale as f32, 0.0, 0.0, -scale as f32, 0.0, height]);
    content.set_miter_limit(4.0);
    for item in &scene.items {
        content.save_state();
        match item {
            Item::Outline {
                points,
                is_closed,
                paint,
            } => {
                let opacity = [paint.fill_opacity, paint.stroke_opacity];
                if opacity != [1.0; 2] {
                    let (index, _) = opacities.insert_full(opacity.map(f32::to_bits));
                    content.set_parameters(Name(format!("Opacity{index}").as_bytes()));
                }
                outline(&mut content, points, *is_closed, paint);
            }
            Item::Text {
                font,
                glyphs,
                matrix,
                color,
            } => {
                let (subset, mut codes) = (&mut subsets[*font], Vec::new());
                for glyph in glyphs {
                    let id = subset.ids.remap(glyph.id);
                    subset
                        .characters
                        .insert(id, if id == 0 { '\u{fffd}' } else { glyph.character });
                    codes.extend(id.to_be_bytes());
                }
                let [red, green, blue] = fractions(*color);
                content.set_fill_rgb(red, green, blue).begin_text();
                content
                    .set_font(FONT_NAMES[*font], 1.0)
                    .set_text_matrix(*matrix);
                content.show(Str(&codes)).end_text();
            }
        }
        content.restore_state();
    }

    let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
    // The oldest version with transparency, which every TeX includes without a warning.
    pdf.set_version(1, 4);
    let [catalog, pages, page_id, contents] = [(); 4].map(|()| next.bump());
    pdf.catalog(catalog).pages(pages);
    pdf.document_info(next.bump())
        .subject(pdf_writer::TextStr(stamp));
    pdf.pages(pages).kids([page_id]).count(1);
    stream(&mut pdf, contents, &content.finish());
    let mut fonts = Vec::new();
    for ((font, subset), name) in scene.fonts.iter().zip(&subsets).zip(FONT_NAMES) {
        if !subset.characters.is_empty() {
            fonts.push((name, embed(&mut pdf, &mut next, font, subset)?));
        }
    }
    let mut states = Vec::new();
    for (index, opacity) in opacities.into_iter().enumerate() {
        let (id, [fill, stroke]) = (next.bump(), opacity.map(f32::from_bits));
        pdf.ext_graphics(id)
            .non_stroking_alpha(fill)
            .stroking_alpha(stroke);
        states.push((format!("Opacity{index}"), id));
    }
    let mut page = pdf.page(page_id);
    page.parent(pages).contents(contents);
    page.media_box(Rect::new(0.0, 0.0, width as f32, height));
    let mut resources = page.resources();
    resources.fonts().pairs(fonts);
    (resources.ext_g_states()).pairs(states.iter().map(|(name, id)| (Name(name.as_bytes()), *id)));
    resources.finish();
    page.finish();
    Ok(pdf.finish())
}

fn fractions(Color(color): Color) -> [f32; 3] {
    color.map(|channel| (f32::from(channel) / 0.255).round() / 1000.0)
}

fn outline(content: &mut Content, points: &[(f32, f32)], is_closed: bool, paint: &Paint) {
    if let Some([red, green, blue]) = paint.fill.map(fractions) {
        content.set_fill_rgb(red, green, blue);
    }
    if let Some([red, green, blue]) = paint.stroke.map(fractions) {
        content
            .set_stroke_rgb(red, green, blue)
            .set_line_width(paint.width);
        content.set_dash_pattern(paint.dashes.iter().copied(), 0.0);
    }
    if paint.has_round_joins {
        content.set_line_join(LineJoinStyle::RoundJoin);
    }
    content.move_to(points[0].0, points[0].1);
    for &(x, y) in &points[1..] {
        content.line_to(x, y);
    }
    if is_closed {
        content.close_path();
    }
    match (paint.fill, paint.stroke) {
        (Some(_), Some(_)) => content.fill_nonzero_and_stroke(),
        (Some(_), None) => content.fill_nonzero(),
        (None, Some(_)) => content.stroke(),
        (None, None) => content.end_path(),
    };
}

/// A compressed stream. Unlike zlib-rs, miniz_oxide has one routine for all processors.
fn stream(pdf: &mut Pdf, id: Ref, data: &[u8]) {
    let compressed = miniz_oxide::deflate::compress_to_vec_zlib(data, 6);
    pdf.stream(id, &compressed).filter(Filter::FlateDecode);
}

/// Writes the font's objects, and returns the one that a page refers to.
fn embed(pdf: &mut Pdf, next: &mut Ref, font: &Font, subset: &Subset) -> Result<Ref, String> {
    let [id, descendant, descriptor, file, unicode] = [(); 5].map(|()| next.bump());
    let data = subsetter::subset(font.data, 0, &subset.ids).map_err(|error| error.to_string())?;
    // Different subsets in one manuscript must have different names.
    let hash = blake3::hash(&data);
    let tag = String::from_iter(
        hash.as_bytes()[..6]
            .iter()
            .map(|byte| char::from(b'A' + byte % 26)),
    );
    let name = format!("{tag}+{}", font.name);
    let name = Name(name.as_bytes());
    let thousandths = |units: i16| (1000.0 * font.ems(units)) as f32;

    (pdf.type0_font(id).base_font(name))
        .encoding_predefined(Name(b"Identity-H"))
        .descendant_font(descendant)
        .to_unicode(unicode);
    let widths = (subset.ids.remapped_gids()).map(|id| (1000.0 * font.advance(id)) as f32);
    (pdf.cid_font(descendant).subtype(CidFontType::Type2))
        .base_font(name)
        .system_info(IDENTITY)
        .font_descriptor(descriptor)
        .cid_to_gid_map_predefined(Name(b"Identity"))
        .widths()
        .consecutive(0, widths);
    let bounds = font.face.global_bounding_box();
    let [left, bottom, right, top] =
        [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(thousandths);
    (pdf.font_descriptor(descriptor).name(name))
        .flags(FontFlags::SYMBOLIC)
        .bbox(Rect::new(left, bottom, right, top))
        .italic_angle(0.0)
        .ascent(thousandths(font.face.ascender()))
        .descent(thousandths(font.face.descender()))
        .cap_height(thousandths(
            font.face.capital_height().unwrap_or(font.face.ascender()),
        ))
        .stem_v(80.0)
        .font_file2(file);
    stream(pdf, file, &data);
    let mut map = UnicodeCmap::new(Name(b"Custom"), IDENTITY);
    for (&id, &character) in &subset.characters {
        map.pair(id, character);
    }
    stream(pdf, unicode, &map.finish());
    Ok(id)
}
