//! The `report` stage: tables and figures from selections. The page around them is assembled after each run.

use std::cell::Cell;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_pipeline::kind::{Context, Gather, Output, Outputs, Shape, Stage, StageError};
use effortlab_pipeline::program;
use effortlab_report::chart::{Chart, FigureSettings, Kind};
use effortlab_report::files::{self, FilesSettings};
use effortlab_report::named::{self, NumberSettings, Numbers, TestSettings};
use effortlab_report::{
    self as report, Caption, Exhibit, ExportSettings, LatexSettings, Style, math,
};
use effortlab_report::{statistic::Statistic, table::TableSettings};
use effortlab_table::select::{OneOrMany, SelectError, Selection};
use effortlab_table::shown::{self, Shown};
use effortlab_table::suppress::Complements;
use effortlab_table::{Gathered, Part};

/// Tables and figures, which every run writes to the results folder with a page that holds them all.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Report {
    /// The page's title. Default: the pipeline's name.
    title: String,
    /// Plain text under the title. A blank line starts a paragraph.
    text: String,
    /// Whether the page states the outcome, the weights and the cut-off in words, as the stages before the report set them. Default: false.
    definitions: bool,
    /// Puts its sections in the page's appendix, with the stages and the provenance. That is folded, and printed only when open. Default: false.
    appendix: bool,
    /// Display names for a column, a value, or a value in one column (`round=0: before`). CSV files keep the original names.
    labels: BTreeMap<String, String>,
    /// Minimum cell size: values, points and bars based on fewer people are suppressed, with those that would give them away. It holds for the metrics of every stage too. Default: 0.
    suppress: usize,
    /// Reads `\( … \)` as mathematics in labels, axis titles, text, captions and headlines. Default: it is text.
    math: bool,
    /// Values by name, which text, captions and headlines use as `{{name}}`, and which are written to `numbers.tex`.
    numbers: BTreeMap<String, NumberSettings>,
    /// Tests of claims by name. Text, headlines and `numbers.tex` get the tested difference as `name`, its interval as `name.low` and `name.high`, and `name.p`, which reads `= 0.012` or `< 0.001`.
    tests: BTreeMap<String, TestSettings>,
    /// The findings that open the page. With any, the claims move to its end and are folded.
    headlines: Vec<Headline>,
    /// The sections, in order.
    sections: Vec<Section>,
}

/// A finding for the page's first screen.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Headline {
    /// The statement, such as a paper's claim.
    title: String,
    /// What was found, as plain text.
    #[serde(default)]
    text: String,
    /// Claims, by their names or first words, whose verdicts are counted beside the title.
    #[serde(default)]
    claims: OneOrMany<String>,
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
    /// The caption of the table or figure, before the notes on its values. In LaTeX it replaces the title.
    caption: Option<String>,
    /// The label and form of its LaTeX file.
    latex: Option<LatexSettings>,
    /// Also writes the figure as PDF or PNG, with a LaTeX file that includes it.
    export: Option<ExportSettings>,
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
    /// A stage's own files, such as a matplotlib figure.
    files: Option<FilesSettings>,
}

/// A section's table or figure.
enum Content<'a> {
    Table(&'a TableSettings),
    Figure(Box<Chart<'a>>),
}

/// One selection, at its place in the settings.
struct Reading {
    place: String,
    selection: Selection,
    /// The columns that are shown separately.
    keys: Vec<String>,
    /// Whether it is shown as means, and not as a distribution.
    are_means: bool,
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
        let table = self.table.as_ref().map(Content::Table);
        let mut contents = Vec::from_iter(table.map(|table| ("table", table)));
        for (key, kind, settings) in figures {
            let chart = settings.as_ref().map(|settings| Chart::new(kind, settings));
            contents.extend(chart.map(|chart| (key, Content::Figure(Box::new(chart)))));
        }
        contents
    }

    /// The errors in its settings for a manuscript, each with its key.
    fn check_manuscript(&self) -> Vec<(&'static str, SelectError)> {
        let is_table = self.table.is_some();
        let is_figure = !is_table && !self.contents().is_empty();
        let mut faults = Vec::new();
        let mut needs = |key, what: &str, hint: &str| {
            faults.push((key, SelectError::new(format!("`{key}` needs {what}"), hint)))
        };
        if self.files.is_some() && (is_table || is_figure) {
            needs(
                "files",
                "a section of its own",
                "move the table or figure to another",
            );
        }
        if self.caption.is_some() && !is_table && !is_figure && self.files.is_none() {
            needs("caption", "a table or figure", "use `text`");
        }
        if self.export.is_some() && !is_figure {
            needs("export", "a figure", "remove it");
        }
        if self.latex.is_some() && !is_table && self.export.is_none() && self.files.is_none() {
            needs(
                "latex",
                "a table, or a figure with `export`",
                "add one, or remove it",
            );
        }
        if self.latex.as_ref().is_some_and(|latex| latex.tabular) && !is_table {
            needs("latex.tabular", "a table", "remove it");
        }
        if let Some(fault) = self.latex.as_ref().and_then(LatexSettings::check) {
            faults.push(("latex.label", fault));
        }
        if let Some(Err(fault)) = self.export.as_ref().map(ExportSettings::widths) {
            faults.push(("export", fault));
        }
        faults
    }
}

impl Content<'_> {
    fn build(
        &self,
        caption: &Caption,
        export: Option<&ExportSettings>,
        context: &Context,
        style: Style,
    ) -> Result<(Exhibit, Shown), SelectError> {
        let is_incomplete = Cell::new(false);
        let gather = |from: &[String]| {
            (context.gather(from))
                .inspect(|gathered| is_incomplete.update(|was| was || !gathered.absent.is_empty()))
                .map_err(|error| SelectError::new(error.to_string(), "check `from`"))
        };
        let (exhibit, mut shown) = match self {
            Self::Table(table) => table.build(caption, gather(&table.from)?, style)?,
            Self::Figure(chart) => chart.build(caption, export, &gather, style)?,
        };
        shown.is_incomplete = is_incomplete.get();
        Ok((exhibit, shown))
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

    /// Every selection of the tables, figures and numbers, and of their baselines.
    fn readings(&self) -> Vec<Reading> {
        let mut readings = Vec::new();
        let mut add =
            |place: &str, own: Vec<Selection>, keys: &[String], statistic: Statistic, are_means| {
                let baselines = own.iter().filter_map(|one| statistic.baseline_of(one));
                let all = own.iter().cloned().chain(baselines);
                readings.extend(
                    all.filter(|one| !one.from.is_empty())
                        .map(|selection| Reading {
                            place: place.to_owned(),
                            selection,
                            keys: keys.to_vec(),
                            are_means,
                        }),
                );
            };
        for (place, content) in self.contents() {
            match content {
                Content::Table(table) => add(
                    &place,
                    vec![table.selection()],
                    &table.keys(),
                    table.statistic(),
                    true,
                ),
                Content::Figure(chart) => {
                    let (own, are_means) =
                        (chart.selections().cloned(), !chart.shows_distribution());
                    add(
                        &place,
                        own.collect(),
                        &chart.keys(),
                        chart.statistic(),
                        are_means,
                    )
                }
            }
        }
        for (name, number) in &self.numbers {
            let place = format!("numbers.{name}");
            add(
                &place,
                vec![number.selection()],
                &[],
                number.statistic(),
                true,
            );
        }
        readings
    }

    /// The means that would give a suppressed one away, in any section.
    fn complements(&self, context: &Context) -> Complements {
        let readings = self.readings();
        let selected = readings
            .iter()
            .filter(|one| one.are_means)
            .filter_map(|one| {
                let gathered = context.gather(&one.selection.from).ok()?;
                Some((one.selection.select(gathered).ok()?, one.keys.clone()))
            });
        Complements::of(&Vec::from_iter(selected), self.suppress)
    }

    /// The texts that may use named numbers and formulas, each with its path in the settings.
    fn prose(&self) -> Vec<(String, &String)> {
        let mut texts = vec![("text".to_owned(), &self.text)];
        for (index, headline) in self.headlines.iter().enumerate() {
            texts.push((format!("headlines.{index}.title"), &headline.title));
            texts.push((format!("headlines.{index}.text"), &headline.text));
        }
        for (index, section) in self.sections.iter().enumerate() {
            texts.push((format!("sections.{index}.text"), &section.text));
            let captions = section.caption.iter();
            texts.extend(captions.map(|text| (format!("sections.{index}.caption"), text)));
        }
        texts
    }

    /// The errors in the names of numbers and in formulas, and either of them where it would stay text.
    fn check_texts(&self) -> Vec<StageError> {
        let labels = self.labels.iter();
        let mut labels =
            Vec::from_iter(labels.map(|(name, text)| (format!("labels.{name}"), text)));
        for (place, content) in self.contents() {
            if let Content::Figure(chart) = content {
                for (key, text) in chart.texts() {
                    labels.push((format!("{place}.{key}"), text));
                }
            }
        }
        let sections = self.sections.iter().enumerate();
        let titles =
            sections.map(|(index, section)| (format!("sections.{index}.title"), &section.title));
        let titles = Vec::from_iter(titles.chain([("title".to_owned(), &self.title)]));

        let (prose, mut faults) = (self.prose(), Vec::new());
        let of_tests = self.test_names();
        for (name, test) in &self.tests {
            let is_free = !name.is_empty()
                && name.chars().all(named::is_name_character)
                && !self.numbers.contains_key(name);
            let fault = StageError::new(
                "a test needs a name of its own, of letters, digits, `_` and `-`, and at most 15 `decimals`",
            );
            faults.extend(
                (!is_free || test.decimals > Some(15)).then(|| fault.at(format!("tests.{name}"))),
            );
        }
        if !self.numbers.is_empty() || !of_tests.is_empty() {
            for (place, text) in &prose {
                // Captions and formulas are set before the claims are judged.
                let formulas = text
                    .split(r"\(")
                    .skip(1)
                    .filter(|_| self.math)
                    .filter_map(|rest| Some(rest.split_once(r"\)")?.0));
                let mut early = formulas
                    .chain(place.ends_with("caption").then_some(text.as_str()))
                    .flat_map(named::mentions);
                if let Some(name) = early.find(|name| of_tests.contains(name)) {
                    let fault = StageError::new(format!(
                        "a caption or a formula cannot use `{name}`, which comes from a claim"
                    ));
                    faults.push(
                        fault
                            .hint("put it in plain `text`, or use `significance` in a table")
                            .at(place),
                    );
                }
                let unknown = named::check_mentions(text, self.numbers.keys(), &of_tests);
                faults.extend(unknown.into_iter().map(|fault| error_at(fault, place)));
            }
            let with_numbers = labels
                .iter()
                .chain(&titles)
                .filter(|(_, text)| !named::mentions(text).is_empty());
            faults.extend(with_numbers.map(|(place, _)| {
                StageError::new("a title or label cannot use a named number")
                    .hint("use `text` or `caption`")
                    .at(place)
            }));
        }
        if self.math {
            for (place, text) in prose.iter().chain(&labels) {
                let error = math::mark(&named::replace(text, |_| "0".to_owned())).err();
                faults.extend(error.map(|error| StageError::new(error).at(place)));
            }
            let with_formulas = titles.iter().filter(|(_, text)| text.contains(r"\("));
            faults.extend(with_formulas.map(|(place, _)| {
                StageError::new("a title cannot hold a formula")
                    .hint("use `text` or `caption`")
                    .at(place)
            }));
        }
        faults
    }

    fn test_names(&self) -> Vec<String> {
        self.tests
            .keys()
            .flat_map(|name| named::TEST_PARTS.map(|part| format!("{name}{part}")))
            .collect()
    }

    fn numbers(&self, context: &Context, style: Style) -> Result<Numbers, StageError> {
        let mut numbers = Numbers::new();
        for (name, settings) in &self.numbers {
            let (parts, notes) = (settings.build(name, context.gather(&settings.from)?, style))
                .map_err(|error| error_at(error, &format!("numbers.{name}")))?;
            if !notes.is_empty() {
                context.note(format!("number {name}"), notes.join(" "));
            }
            numbers.extend(parts);
        }

        let mut mentions = self
            .prose()
            .into_iter()
            .flat_map(|(_, text)| named::mentions(text));
        if let Some(name) = mentions
            .next()
            .filter(|_| numbers.is_empty() && self.tests.is_empty())
        {
            context.idle(format!(
                "`{{{{{name}}}}}` stays text, since the report has no `numbers`"
            ));
        }
        Ok(numbers)
    }
}

fn own_files(caption: &Caption, gathered: &Gathered) -> Result<Exhibit, SelectError> {
    let mut all = Vec::new();
    for Part { labels, table } in &gathered.parts {
        if !program::is_files(table) {
            return Err(SelectError::new(
                "`files` needs an output of files",
                "declare it under its stage's `outputs` as `figure` or `files`",
            ));
        }
        let labels = String::from_iter(
            labels
                .iter()
                .map(|(axis, label)| format!("{axis} {label} ")),
        );
        all.extend(
            program::files_of(table)
                .into_iter()
                .map(|(name, content)| (labels.clone(), name, content.to_vec())),
        );
    }
    match all.is_empty() {
        true => Ok(Exhibit::Missing {
            notes: gathered
                .absent
                .iter()
                .take(1)
                .map(|task| math::literal(&task.reason))
                .collect(),
        }),
        false => files::exhibit(caption, all),
    }
}

fn error_at(error: SelectError, place: &str) -> StageError {
    StageError::new(error.message).hint(error.hint).at(place)
}

impl Stage for Report {
    const KIND: &'static str = "report";
    const VERSION: u32 = 6;

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("report", Shape::Report)]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = self.check_texts();
        for (name, number) in &self.numbers {
            for fault in number.check(name) {
                faults.push(error_at(fault, &format!("numbers.{name}")));
            }
        }
        for (index, section) in self.sections.iter().enumerate() {
            for (key, fault) in section.check_manuscript() {
                faults.push(error_at(fault, &format!("sections.{index}.{key}")));
            }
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
        let files = self
            .sections
            .iter()
            .enumerate()
            .filter_map(|(index, section)| {
                Some(Gather {
                    place: format!("sections.{index}.files"),
                    from: section.files.as_ref()?.from.to_vec(),
                    ..Gather::default()
                })
            });
        let readings = self.readings().into_iter();
        readings
            .map(|one| Gather::of(&one.place, &one.selection, &one.keys))
            .chain(files)
            .collect()
    }

    fn suppress(&self) -> usize {
        self.suppress
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let complements = (self.suppress > 1).then(|| self.complements(context));
        let style = Style {
            complements: complements.as_ref(),
            labels: &self.labels,
            suppress: self.suppress,
            math: self.math,
            idle: &|text| context.idle(text),
        };
        let numbers = self.numbers(context, style)?;
        // The page fills in the tests, once the claims are judged.
        let mut known = numbers.clone();
        known.extend(
            self.test_names()
                .into_iter()
                .map(|name| (name.clone(), format!("{{{{{name}}}}}"))),
        );
        let prose = |text: &String| match known.is_empty() {
            true => style.authored(text),
            false => style.authored(&named::fill(text, &known, style)),
        };
        let (mut sections, mut all_shown) = (Vec::new(), Vec::new());
        for (index, section) in self.sections.iter().enumerate() {
            let caption = Caption {
                title: math::literal(&section.title),
                text: section.caption.as_ref().map(prose),
                latex: section.latex.clone().unwrap_or_default(),
            };
            let exhibit = section.contents().first().map(|(key, content)| {
                (content.build(&caption, section.export.as_ref(), context, style))
                    .map_err(|error| error_at(error, &format!("sections.{index}.{key}")))
            });
            let (mut exhibit, shown) = exhibit.transpose()?.unzip();
            if let Some(settings) = &section.files {
                let published = own_files(&caption, context.gather(&settings.from)?);
                exhibit = Some(
                    published
                        .map_err(|error| error_at(error, &format!("sections.{index}.files")))?,
                );
            }
            all_shown.push(shown.map(|shown| Shown {
                title: section.title.clone(),
                ..shown
            }));
            sections.push(report::Section {
                title: section.title.clone(),
                text: prose(&section.text),
                exhibit,
            });
        }
        let headlines = self.headlines.iter().map(|headline| report::Headline {
            title: prose(&headline.title),
            text: prose(&headline.text),
            claims: headline.claims.to_vec(),
        });
        let report = report::Report {
            title: self.title.clone(),
            text: prose(&self.text),
            headlines: headlines.collect(),
            numbers,
            tests: self.tests.clone(),
            sections,
        };
        let artifact = report
            .to_table()?
            .with_column(shown::COLUMN, Shown::column(all_shown.iter()))?;
        Ok(vec![("report".to_owned(), artifact)])
    }
}
