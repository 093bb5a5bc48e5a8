//! Figures as PDF and PNG at a stated width. The font is part of the program, and no step depends on the
//! processor, the system or the time, so the bytes are the same everywhere.

mod font;
mod pdf;
mod png;
mod scene;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::scene::Scene;
use super::{FONT_SIZE, Figure, layout};
use effortlab_table::select::{OneOrMany, SelectError};

const POINTS_PER_INCH: f64 = 72.0;
const DEFAULT_FONT_SIZE: f64 = 8.0;
const DEFAULT_DPI: u32 = 300;

/// A figure's files for a manuscript.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportSettings {
    /// `pdf`, `png` or both.
    formats: OneOrMany<Format>,
    /// The width in print, in `mm`, `cm`, `in` or `pt`, such as `84mm`. The figure is laid out anew for it.
    width: String,
    /// The size of the text in print, from 4pt to 24pt. Default: `8pt`.
    #[serde(default)]
    font_size: Option<String>,
    /// A PNG file's pixels per inch, from 72 to 1200. Default: 300.
    #[serde(default)]
    dpi: Option<u32>,
}

/// A file format for print.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "PictureFormat")]
enum Format {
    Pdf,
    Png,
}

/// A length in PDF's points, of which an inch has 72. The unit `pt` is TeX's, so that `\the\columnwidth` can be copied.
fn points(length: &str) -> Result<f64, SelectError> {
    let per_inch = [("mm", 25.4), ("cm", 2.54), ("in", 1.0), ("pt", 72.27)];
    let read = |(unit, per_inch): (&str, f64)| {
        let number: f64 = length.strip_suffix(unit)?.trim().parse().ok()?;
        Some(number / per_inch * POINTS_PER_INCH)
    };
    per_inch.into_iter().find_map(read).ok_or_else(|| {
        SelectError::new(
            format!("`{length}` is not a length"),
            "give a number with `mm`, `cm`, `in` or `pt`, as in `84mm`",
        )
    })
}

impl ExportSettings {
    /// The width in points, and in the pixels of the layout; or what is wrong with the settings.
    pub fn widths(&self) -> Result<(f64, f64), SelectError> {
        let require = |is_valid: bool, message: &str, hint: &str| match is_valid {
            true => Ok(()),
            false => Err(SelectError::new(message, hint)),
        };
        let width = points(&self.width)?;
        let font_size = self
            .font_size
            .as_deref()
            .map_or(Ok(DEFAULT_FONT_SIZE), points)?;
        require(
            !self.formats.is_empty(),
            "`formats` is empty",
            "list `pdf`, `png` or both",
        )?;
        require(
            (3.98..=24.0).contains(&font_size),
            "`font_size` is out of range",
            "choose from 4pt to 24pt",
        )?;
        require(
            (15.0..=250.0).contains(&(width / font_size)),
            "`width` must be from 15 to 250 times the size of the text",
            "change `width` or `font_size`",
        )?;
        require(
            self.dpi.is_none_or(|dpi| (72..=1200).contains(&dpi)),
            "`dpi` is out of range",
            "choose from 72 to 1200",
        )?;
        require(
            self.dpi.is_none() || self.formats.contains(&Format::Png),
            "`dpi` belongs to the format `png`",
            "add that, or remove `dpi`",
        )?;
        Ok((width, width / font_size * FONT_SIZE))
    }

    /// The files' contents, by extension. Notes the characters that the font cannot show.
    pub fn files(
        &self,
        figure: &Figure,
        stamp: &str,
        idle: &dyn Fn(String),
    ) -> Result<BTreeMap<String, Vec<u8>>, SelectError> {
        let (width, pixels) = self.widths()?;
        let (canvas, height) = layout::draw(figure, pixels);
        let failed = |why: String| {
            SelectError::new(
                format!("the figure cannot be exported: {why}"),
                "lower `dpi` or `width`, or show fewer panels",
            )
        };
        let scene = Scene::new(&canvas, (pixels, height)).map_err(failed)?;
        if !scene.unsupported.is_empty() {
            idle(format!(
                "the font of PDF and PNG files cannot show `{}` in `{}`; replace that text with `labels`",
                String::from_iter(scene.unsupported.iter().take(20)),
                figure.title
            ));
        }
        let file = |format: &Format| match format {
            Format::Pdf => Ok(("pdf".to_owned(), pdf::write(&scene, width, stamp)?)),
            Format::Png => {
                let (inches, dpi) = (width / POINTS_PER_INCH, self.dpi.unwrap_or(DEFAULT_DPI));
                Ok(("png".to_owned(), png::write(&scene, inches, dpi, stamp)?))
            }
        };
        self.formats
            .iter()
            .map(file)
            .collect::<Result<_, String>>()
            .map_err(failed)
    }
}
