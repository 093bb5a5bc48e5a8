//! From a figure's settings and its selected rows to the [`Figure`] that is drawn, and its CSV file.

mod bins;
mod density;
mod distribution;
mod points;
mod sorted;

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::figure::Kind;

use super::figure::{self, Axis, ExportSettings, Figure, LegendGroup, Panel, Point, Series};
use super::statistic::{Statistic, Uncertainty};
use super::{Caption, Exhibit, Exported, combinations, labels::Style};
use effortlab_table::select::{
    Filter, OneOrMany, ScalarOr, SelectError, Selected, Selection, identity,
};
use effortlab_table::select::{default_column, with_selection};
use effortlab_table::{Gathered, Value, shown::Shown};

/// The most panels that a figure may have.
const MAX_PANELS: usize = 200;

/// Finds the outputs that a selection's `from` names.
pub type GatherFn<'a> = &'a dyn Fn(&[String]) -> Result<&'a Gathered, SelectError>;

/// A column, or a selection whose unset keys default to the figure's.
type ColumnOrSelection = ScalarOr<Box<Selection>>;

with_selection! {
    /// A figure. Each mark is a mean over seeds and folds, with its confidence interval if it has one, else its standard deviation.
    pub struct FigureSettings {
        /// The column along the horizontal axis. For lines and scatter plots it may be a selection instead, and `every` then lists the columns that identify a point.
        pub x: ColumnOrSelection,
        /// The column, or the selection, along the vertical axis; for a heat map, the column of its rows. Default: the figure's own `column`. A density with a `y` draws that curve instead of estimating one.
        #[serde(default)]
        pub y: Option<ColumnOrSelection>,
        /// The columns mapped to colour.
        #[serde(default)]
        pub color: OneOrMany<String>,
        /// The columns mapped to dash pattern, in lines, densities and histograms.
        #[serde(default)]
        pub dash: OneOrMany<String>,
        /// The columns to facet by, with one panel per value. Those in `every` are added unless they identify points. With two, the second varies along each row of panels.
        #[serde(default)]
        pub facet: OneOrMany<String>,
        /// The title of the horizontal axis. Default: the name of the plotted column or metric.
        #[serde(default)]
        pub x_label: Option<String>,
        /// The title of the vertical axis. Default: the name of the plotted column or metric.
        #[serde(default)]
        pub y_label: Option<String>,
        /// The axes that are logarithmic, in lines and scatter plots.
        #[serde(default)]
        pub log: OneOrMany<Direction>,
        /// The axes on which each panel has its own range. Default: panels share both.
        #[serde(default)]
        pub free: OneOrMany<Direction>,
        /// The ends of the horizontal axis, such as `[0, 1]`. Every value must lie within them; error bars are cut off.
        #[serde(default)]
        pub x_range: Option<[f64; 2]>,
        /// The same for the vertical axis.
        #[serde(default)]
        pub y_range: Option<[f64; 2]>,
        /// The values of `x` at which to draw a reference line.
        #[serde(default)]
        pub x_line: OneOrMany<f64>,
        /// The same for `y`, such as 0.8 for a ratio.
        #[serde(default)]
        pub y_line: OneOrMany<f64>,
        /// Draws the Pareto front of a scatter plot or of lines, given the corner where the best points lie.
        #[serde(default)]
        pub pareto: Option<Corner>,
        /// A histogram's number of bins, 1 to 1000. Default: 20, or one per whole number if there are at most 40.
        #[serde(default)]
        pub bins: Option<usize>,
        /// What stands beside a mean over seeds or folds: `sd`, `se` or `ci`. Default: the metric's own interval if it has one, else `sd`.
        #[serde(default)]
        pub uncertainty: Option<Uncertainty>,
        /// The confidence level of `uncertainty: ci`. Default: 0.95.
        #[serde(default)]
        pub level: Option<f64>,
        /// Shows differences from the rows that have these values, such as `{method: erm}`, paired by seed and fold.
        #[serde(default)]
        pub baseline: Option<Filter>,
        /// The columns whose values are written beside each point, in lines and scatter plots.
        #[serde(default)]
        pub point_labels: OneOrMany<String>,
    }
}

/// An axis of a figure.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Axis")]
pub enum Direction {
    X,
    Y,
}

/// A corner of a figure.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Corner {
    LowerLeft,
    LowerRight,
    UpperLeft,
    UpperRight,
}

/// A figure's settings, resolved for one kind of figure.
pub struct Chart<'a> {
    kind: Kind,
    settings: &'a FigureSettings,
    /// The y values, a heat map's cell values, or the sample of a distribution.
    main: Selection,
    /// The x values, if `x` is a selection rather than a column.
    across: Option<Selection>,
    facets: Vec<String>,
    /// The columns that identify a point within a series, the one along `x` first.
    along: Vec<String>,
}

impl<'a> Chart<'a> {
    /// Assigns the columns to axes, facets and series.
    pub fn new(kind: Kind, settings: &'a FigureSettings) -> Self {
        let own = settings.selection();
        let numbers = |coordinate: &ColumnOrSelection| match coordinate {
            ScalarOr::Scalar(column) => Selection {
                column: column.to_string(),
                ..own.clone()
            },
            ScalarOr::Map(selection) => selection.within(&own),
        };
        let name = |coordinate: &ColumnOrSelection| match coordinate {
            ScalarOr::Scalar(column) => Some(column.to_string()),
            ScalarOr::Map(_) => None,
        };
        let mut chart = Self {
            kind,
            settings,
            main: settings.y.as_ref().map_or_else(|| own.clone(), numbers),
            across: name(&settings.x).is_none().then(|| numbers(&settings.x)),
            facets: settings.facet.to_vec(),
            along: name(&settings.x).into_iter().collect(),
        };
        if kind == Kind::Heatmap {
            chart.main = own.clone();
            chart.along.extend(settings.y.as_ref().and_then(name));
        } else if chart.shows_distribution() {
            (chart.main, chart.across, chart.along) = (numbers(&settings.x), None, Vec::new());
        }
        let of_across = chart.across.iter().flat_map(|across| across.every.iter());
        let every = own.every.iter().chain(chart.main.every.iter());
        let every = Vec::from_iter(every.chain(of_across).cloned());
        for column in every {
            if !chart.keys().contains(&column) {
                let identifies_points = kind == Kind::Scatter || chart.across.is_some();
                if identifies_points {
                    &mut chart.along
                } else {
                    &mut chart.facets
                }
                .push(column);
            }
        }
        chart
    }

    pub fn shows_distribution(&self) -> bool {
        self.kind == Kind::Histogram || (self.kind == Kind::Density && self.settings.y.is_none())
    }

    /// What it shows of the repeats.
    pub fn statistic(&self) -> Statistic<'a> {
        Statistic {
            uncertainty: self.settings.uncertainty,
            level: self.settings.level,
            baseline: self.settings.baseline.as_ref(),
        }
    }

    /// The author's own texts, each with its setting.
    pub fn texts(&self) -> impl Iterator<Item = (&'static str, &'a String)> {
        let x = self.settings.x_label.iter().map(|text| ("x_label", text));
        x.chain(self.settings.y_label.iter().map(|text| ("y_label", text)))
    }

    /// The selections that the figure reads.
    pub fn selections(&self) -> impl Iterator<Item = &Selection> {
        std::iter::once(&self.main).chain(&self.across)
    }

    /// The columns that identify a mark: those of the facets, colours, dashes and points.
    pub fn keys(&self) -> Vec<String> {
        [
            &self.facets[..],
            &self.settings.color,
            &self.settings.dash,
            &self.along,
        ]
        .concat()
    }

    /// The errors that can be found without data.
    pub fn check(&self) -> Vec<SelectError> {
        use Kind::*;
        let (settings, keys) = (self.settings, self.keys());
        let mut faults = Vec::from_iter(self.selections().flat_map(|one| one.check(&keys)));
        faults.dedup();
        faults.extend(self.statistic().check());
        let labelled = settings.point_labels.iter();
        for column in labelled.filter(|name| !keys.contains(name)) {
            faults.push(SelectError::new(
                format!("`point_labels` names `{column}`, which does not tell the points apart"),
                "list it in `every` too",
            ));
        }
        let is_selection = |coordinate: &ColumnOrSelection| matches!(coordinate, ScalarOr::Map(_));
        let mut only_for = |what: &str, is_set: bool, (kinds, names): (&[Kind], &str)| {
            if is_set && !kinds.contains(&self.kind) {
                let message = format!("this kind of figure does not take {what}");
                faults.push(SelectError::new(message, format!("it is for {names}")));
            }
        };
        let points = (&[Lines, Scatter][..], "lines and scatter");
        let with_y = (
            &[Lines, Bars, Scatter, Density, Heatmap][..],
            "every figure but a histogram",
        );
        let colored = (
            &[Lines, Bars, Scatter, Density, Histogram][..],
            "every figure but a heat map",
        );
        let dashed = (
            &[Lines, Density, Histogram][..],
            "lines, density and histogram",
        );
        only_for("a selection as `x`", is_selection(&settings.x), points);
        only_for("`y`", settings.y.is_some(), with_y);
        only_for("`color`", !settings.color.is_empty(), colored);
        only_for("`dash`", !settings.dash.is_empty(), dashed);
        only_for("`log`", !settings.log.is_empty(), points);
        only_for("`point_labels`", !settings.point_labels.is_empty(), points);
        let with_bars = (&[Lines, Bars, Scatter][..], "lines, bars and scatter");
        only_for("`uncertainty`", settings.uncertainty.is_some(), with_bars);
        let of_means = (
            &[Lines, Bars, Scatter, Heatmap][..],
            "lines, bars, scatter and heat maps",
        );
        only_for("`baseline`", settings.baseline.is_some(), of_means);
        only_for("`pareto`", settings.pareto.is_some(), points);
        only_for(
            "`bins`",
            settings.bins.is_some(),
            (&[Histogram], "histogram"),
        );
        if self.kind == Heatmap && settings.y.as_ref().is_none_or(is_selection) {
            faults.push(SelectError::new(
                "a heat map needs a column as `y`",
                "name the column whose values head its rows",
            ));
        }
        if self.shows_distribution()
            && !(self.main.max_over.is_empty() && self.main.min_over.is_empty())
        {
            faults.push(SelectError::new(
                "a distribution takes no `max_over` or `min_over`",
                "`mean_over` pools rows",
            ));
        }
        if settings
            .bins
            .is_some_and(|bins| !(1..=1000).contains(&bins))
        {
            faults.push(SelectError::new(
                "`bins` is out of range",
                "choose from 1 to 1000",
            ));
        }
        faults
    }

    /// The figure at both widths, with its data and caption.
    pub fn build(
        &self,
        caption: &Caption,
        export: Option<&ExportSettings>,
        gather: GatherFn,
        style: Style,
    ) -> Result<(Exhibit, Shown), SelectError> {
        let selected = self.main.select(gather(&self.main.from)?)?;
        let mut data = match self.shows_distribution() {
            true => distribution::chart_data(self, &selected, style)?,
            false => points::chart_data(self, &selected, gather, style)?,
        };
        if data.points.is_empty() {
            return Ok((Exhibit::Missing { notes: data.notes }, data.shown));
        }
        let shown = std::mem::take(&mut data.shown);
        let csv = std::mem::take(&mut data.csv);
        let notes = std::mem::take(&mut data.notes);
        let figure = self.arrange(&caption.title, data, &selected, style)?;
        figure.check_axes()?;
        let stamp = crate::stamp_text(&crate::stamp([&csv]));
        let files = export
            .map(|export| export.files(&figure, &stamp, style.idle))
            .transpose()?;
        let exported = files.map(|files| Exported {
            files: files
                .into_iter()
                .map(|(name, file)| (name, hex::encode(file)))
                .collect(),
            caption: caption.clone(),
            notes: notes.clone(),
        });
        let exhibit = Exhibit::Figure {
            svg: figure.to_svg(figure::WIDE),
            narrow_svg: figure.to_svg(figure::NARROW),
            csv,
            notes: caption.with_notes(&notes),
            exported: exported.map(Box::new),
        };
        Ok((exhibit, shown))
    }

    /// Sorts the points into panels and series.
    fn arrange(
        &self,
        title: &str,
        data: ChartData,
        selected: &Selected,
        style: Style,
    ) -> Result<Figure, SelectError> {
        let settings = self.settings;
        let channel = |start: usize, columns: &[String], standalone: bool| {
            let range = start..start + columns.len();
            let levels = combinations(
                data.points.iter().map(|keyed| &keyed.key[range.clone()]),
                columns,
                selected,
            );
            let positions: HashMap<_, usize> = levels.iter().map(identity).zip(0..).collect();
            let position = |keyed: &KeyedPoint| positions[&identity(&keyed.key[range.clone()])];
            let names = levels
                .iter()
                .filter(|level| !level.is_empty())
                .map(|level| style.levels(columns, level, standalone));
            let key = LegendGroup {
                title: style.columns(columns),
                levels: names.collect(),
            };
            (
                key,
                data.points.iter().map(position).collect::<Vec<usize>>(),
            )
        };
        let (facets, panel_of) = channel(0, &self.facets, true);
        let (color, color_of) = channel(self.facets.len(), &settings.color, false);
        let (dash, dash_of) = channel(
            self.facets.len() + settings.color.len(),
            &settings.dash,
            false,
        );
        if facets.levels.len() > MAX_PANELS {
            let message = format!(
                "the figure would have {} panels, and the limit is {MAX_PANELS}",
                facets.levels.len()
            );
            return Err(SelectError::new(
                message,
                "narrow `where`, or facet by fewer columns",
            ));
        }

        let mut panels = vec![Panel::default(); facets.levels.len().max(1)];
        panels
            .iter_mut()
            .zip(facets.levels)
            .for_each(|(panel, title)| panel.title = title);
        let mut series: BTreeMap<_, Vec<Point>> = BTreeMap::new();
        for (index, keyed) in data.points.into_iter().enumerate() {
            if keyed.on_pareto_front {
                panels[panel_of[index]].front.extend(keyed.point.place());
            }
            series
                .entry((panel_of[index], color_of[index], dash_of[index]))
                .or_default()
                .push(keyed.point);
        }
        for ((panel, color, dash), mut points) in series {
            if self.across.is_none() {
                let x = |point: &Point| point.x.value.unwrap_or(0.0);
                points.sort_by(|left, right| x(left).total_cmp(&x(right)));
            }
            panels[panel].series.push(Series {
                color,
                dash,
                points,
            });
        }
        for panel in &mut panels {
            panel
                .front
                .sort_by(|left, right| left.0.total_cmp(&right.0));
        }

        let axis = |axis: Axis, label: &Option<String>, direction| Axis {
            title: label
                .as_ref()
                .map_or(axis.title, |label| style.authored(label)),
            logarithmic: settings.log.contains(&direction),
            free: settings.free.contains(&direction),
            categories: axis.categories,
            range: if direction == Direction::X {
                settings.x_range
            } else {
                settings.y_range
            },
            lines: (if direction == Direction::X {
                &settings.x_line
            } else {
                &settings.y_line
            })
            .to_vec(),
        };
        let last_facet = self.facets.last().filter(|_| self.facets.len() > 1);
        Ok(Figure {
            title: title.to_owned(),
            kind: data.kind,
            x: axis(data.x, &settings.x_label, Direction::X),
            y: axis(data.y, &settings.y_label, Direction::Y),
            color,
            dash,
            shade_title: self
                .statistic()
                .title(style.measure(&self.main, selected), style),
            // A distribution has no undefined values: they are left out before it is estimated.
            cross_label: match self.shows_distribution() {
                true => "suppressed",
                false => "undefined",
            },
            panels,
            panels_per_row: last_facet
                .map(|column| selected.levels(column).len())
                .filter(|&count| count > 1),
        })
    }
}

/// A figure's points before they are sorted into panels and series.
struct ChartData {
    kind: Kind,
    x: Axis,
    y: Axis,
    points: Vec<KeyedPoint>,
    csv: String,
    shown: Shown,
    notes: Vec<String>,
}

/// A point with its values in the chart's key columns.
struct KeyedPoint {
    key: Vec<Value>,
    point: Point,
    on_pareto_front: bool,
}

fn titled_axis(title: String) -> Axis {
    Axis {
        title,
        ..Axis::default()
    }
}
