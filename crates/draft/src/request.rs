//! What the user says of a table: the roles that cannot be guessed.

use effortlab_table::Table;

/// Settings of a stage, a model or a feature, by name.
pub type Settings = serde_json::Map<String, serde_json::Value>;

/// The roles that the user gives to columns.
#[derive(Clone)]
pub struct Request {
    /// The column with the outcome.
    pub label: Option<String>,
    /// The label's favourable values.
    pub favourable: Vec<String>,
    /// The protected attributes, each with the settings that are stated.
    pub group: Vec<(String, Settings)>,
    /// The upper edges of the bands of each numeric attribute.
    pub cut: Vec<(String, Vec<f64>)>,
    /// The column with a model's scores or decisions.
    pub score: Option<String>,
    /// The settings of the user's own model.
    pub model: Vec<(String, serde_json::Value)>,
    /// The settings of a challenger.
    pub versus: Settings,
    /// Each model's name and what it is, for the report.
    pub describe: Vec<(String, String)>,
    /// Further settings of `prepare`, and of `evaluate`.
    pub prepare: Settings,
    pub evaluate: Settings,
    /// The features, which are guessed if there are none.
    pub feature: Vec<(String, Settings)>,
    /// The rule or the decisions by which people are selected.
    pub accept: Vec<String>,
    /// The column of sampling weights.
    pub weight: Option<String>,
    /// The column with the number of people in each row.
    pub count: Option<String>,
    /// Whether the user has checked the guesses already.
    pub confirmed: bool,
}

impl Request {
    /// The column of each protected attribute that is no intersection.
    pub(crate) fn group_columns(&self) -> Vec<&str> {
        let own = self
            .group
            .iter()
            .filter(|(_, settings)| !settings.contains_key("of"));
        own.map(|(name, settings)| {
            settings
                .get("column")
                .and_then(|column| column.as_str())
                .unwrap_or(name)
        })
        .collect()
    }

    /// With each column's name in the table's own capitals, where that leaves no doubt.
    pub fn spelt_as(&self, table: &Table) -> Self {
        let mut request = self.clone();
        let single = [
            &mut request.label,
            &mut request.score,
            &mut request.weight,
            &mut request.count,
        ];
        let cut = request.cut.iter_mut().map(|(name, _)| name);
        let features = request.feature.iter_mut().map(|(name, _)| name);
        for name in single
            .into_iter()
            .flatten()
            .chain(request.group.iter_mut().map(|(name, _)| name))
            .chain(cut)
            .chain(features)
        {
            let wanted = name.to_lowercase();
            let mut alike = table.names().filter(|own| own.to_lowercase() == wanted);
            if let (Some(own), None) = (alike.next(), alike.next()) {
                own.clone_into(name);
            }
        }
        request
    }
}
