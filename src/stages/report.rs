//! The `report` stage: tables and figures from selections. The page around them is assembled after each run.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::report::chart::{Chart, FigureSettings, Kind};
use crate::report::table::TableSettings;
use crate::report::{self, Exhibit, Style};
use crate::stage::{Context, Gather, Output, Outputs, Shape, Stage, StageError};
use crate::table::select::SelectError;

/// Tables and figures, which every run writes to the results folder with a page that holds them all.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Report {
    /// The page's title. Default: the pipeline's name.
    title: String,
    /// Plain text under the title. A blank line starts a paragraph.
    text: String,
    /// Display names for a column, a value, or a value in one column (`round=0: before`). CSV files keep the original names.
    labels: BTreeMap<String, String>,
    /// Minimum cell size: values, points and bars based on fewer people are suppressed, and the page quotes no warning. Default: 0.
    suppress: usize,
    /// The sections, in order.
    sections: Vec<Section>,
}

/// A heading, text, and at most one table or figure.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Section {
    /// The heading, which also names the section's files.
    title: String,
    /// Plain text. A blank line starts a paragraph.
    #[serde(default)]
    text: String,
    /// A table.
    table: Option<TableSettings>,
    /// A line plot with error bands.
    lines: Option<FigureSettings>,
    /// Grouped bars with error bars.
    bars: Option<FigureSettings>,
    /// A scatter plot with error bars.
    scatter: Option<FigureSettings>,
    /// A kernel density estimate of the column `x`.
    density: Option<FigureSettings>,
    /// The histogram of the column `x`.
    histogram: Option<FigureSettings>,
    /// A cell per value of `x` and `y`, shaded by the selected number.
    heatmap: Option<FigureSettings>,
}

/// A section's table or figure.
enum Content<'a> {
    Table(&'a TableSettings),
    Figure(Box<Chart<'a>>),
}

impl Section {
    /// The tables and figures that are set, each with its key.
    fn contents(&self) -> Vec<(&'static str, Content<'_>)> {
        let figures = [
            ("lines", Kind::Lines, &self.lines),
            ("bars", Kind::Bars, &self.bars),
            ("scatter", Kind::Scatter, &self.scatter),
            ("density", Kind::Density, &self.density),
            ("histogram", Kind::Histogram, &self.histogram),
            ("heatmap", Kind::Heatmap, &self.heatmap),
        ];
        let figures = figures.into_iter().filter_map(|(key, kind, settings)| {
            Some((
                key,
                Content::Figure(Box::new(Chart::new(kind, settings.as_ref()?))),
            ))
        });
        self.table
            .iter()
            .map(|table| ("table", Content::Table(table)))
            .chain(figures)
            .collect()
    }
}

impl Content<'_> {
    fn build(&self, title: &str, context: &Context, style: Style) -> Result<Exhibit, SelectError> {
        let gather = |from: &[String]| {
            (context.gather(from))
                .map_err(|error| SelectError::new(error.to_string(), "check `from`"))
        };
        match self {
            Self::Table(table) => table.build(title, gather(&table.from)?, style),
            Self::Figure(chart) => chart.build(title, &gather, style),
        }
    }
}

impl Report {
    /// Every table and figure, with its path in the settings.
    fn contents(&self) -> impl Iterator<Item = (String, Content<'_>)> {
        self.sections
            .iter()
            .enumerate()
            .flat_map(|(index, section)| {
                let contents = section.contents().into_iter();
                contents.map(move |(key, content)| (format!("sections.{index}.{key}"), content))
            })
    }
}

fn error_at(error: SelectError, place: &str) -> StageError {
    StageError::new(error.message).hint(error.hint).at(place)
}

impl Stage for Report {
    const KIND: &'static str = "report";
    const VERSION: u32 = 2;

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("report", Shape::Report)]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        for (index, section) in self.sections.iter().enumerate() {
            if let [(first, _), (second, _), ..] = section.contents()[..] {
                let fault = StageError::new(format!(
                    "a section cannot hold both `{first}` and `{second}`"
                ));
                faults.push(
                    fault
                        .hint("give each its own section")
                        .at(format!("sections.{index}.{second}")),
                );
            }
        }
        for (place, content) in self.contents() {
            let found = match content {
                Content::Table(table) => table.check(),
                Content::Figure(chart) => chart.check(),
            };
            faults.extend(found.into_iter().map(|fault| error_at(fault, &place)));
        }
        faults
    }

    fn gathers(&self) -> Vec<Gather> {
        let mut gathers = Vec::new();
        for (place, content) in self.contents() {
            let (selections, keys) = match content {
                Content::Table(table) => (vec![table.selection()], table.keys()),
                Content::Figure(chart) => (chart.selections().cloned().collect(), chart.keys()),
            };
            let named = selections
                .iter()
                .filter(|selection| !selection.from.is_empty());
            gathers.extend(named.map(|selection| report::gather(&place, selection, &keys)));
        }
        gathers
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let style = Style {
            labels: &self.labels,
            suppress: self.suppress,
        };
        let mut sections = Vec::new();
        for (index, section) in self.sections.iter().enumerate() {
            let exhibit = section.contents().first().map(|(key, content)| {
                (content.build(&section.title, context, style))
                    .map_err(|error| error_at(error, &format!("sections.{index}.{key}")))
            });
            sections.push(report::Section {
                title: section.title.clone(),
                text: section.text.clone(),
                exhibit: exhibit.transpose()?,
            });
        }
        let report = report::Report {
            title: self.title.clone(),
            text: self.text.clone(),
            sections,
        };
        Ok(vec![("report".to_owned(), report.to_table()?)])
    }
}
