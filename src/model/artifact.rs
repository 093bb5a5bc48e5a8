//! A model as a table of one row, so that the models of several rounds can be stacked.
//!
//! `description` is JSON. `parameters` holds a network's numbers as little-endian doubles, which for
//! a large one would be slow and bulky as text, or a program's files one after the other.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Accept, BlackBox, Encoding, Model, ModelError, ModelSettings, Recipe, Scorer};
use crate::{
    learn::{network::Network, tree::Tree},
    table::{Column, Table, Value},
};

#[derive(Serialize, Deserialize)]
struct Description {
    recipe: Recipe,
    accept: Option<Accept>,
    favourable: Option<Value>,
    scorer: Form,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    Network(Encoding),
    Tree(Encoding, Tree),
    Column(String),
    Program {
        /// Names and lengths.
        files: Vec<(String, usize)>,
        environment: BTreeMap<String, String>,
    },
}

impl Model {
    /// The model as an artifact.
    pub fn to_table(&self) -> Table {
        let (scorer, parameters) = match &self.scorer {
            Scorer::Network(encoding, network) => {
                let bytes: Vec<[u8; 8]> = network
                    .parameters()
                    .iter()
                    .map(|number| number.to_le_bytes())
                    .collect();
                (Form::Network(encoding.clone()), bytes.into_flattened())
            }
            Scorer::Tree(encoding, tree) => {
                (Form::Tree(encoding.clone(), tree.clone()), Vec::new())
            }
            Scorer::Column(column) => (Form::Column(column.clone()), Vec::new()),
            Scorer::Program(BlackBox {
                files, environment, ..
            }) => {
                let contents: Vec<&[u8]> = files.iter().map(|(_, content)| &content[..]).collect();
                let files = files
                    .iter()
                    .map(|(name, content)| (name.clone(), content.len()))
                    .collect();
                (
                    Form::Program {
                        files,
                        environment: environment.clone(),
                    },
                    contents.concat(),
                )
            }
        };
        let description = Description {
            recipe: self.recipe.clone(),
            accept: self.accept,
            favourable: self.favourable.clone(),
            scorer,
        };
        let description =
            serde_json::to_string(&description).expect("a description has only text for keys");
        Table::new([
            ("description", Column::texts([Some(description)])),
            ("parameters", Column::blobs([Some(parameters)])),
        ])
        .expect("the columns have two names and one length")
    }

    /// Reads an artifact. It may come from anywhere, so all that scoring relies on is checked.
    pub fn from_table(table: &Table) -> Result<Self, ModelError> {
        let damaged = |why: &str| ModelError::NotAModel(why.to_owned());
        let description = table.get("description").and_then(|column| column.text(0));
        let (description, bytes) = (description
            .zip(table.get("parameters").and_then(|column| column.blob(0))))
        .ok_or_else(|| damaged("it lacks a `description` or `parameters`"))?;
        if table.rows() != 1 {
            return Err(damaged("it has several rows"));
        }
        let Description {
            recipe,
            accept,
            favourable,
            scorer,
        } = serde_json::from_str(description).map_err(|error| damaged(&error.to_string()))?;
        if let Some(fault) = recipe.faults().first() {
            return Err(damaged(&fault.to_string()));
        }
        let scorer = match scorer {
            Form::Network(encoding) => {
                let mut network = Network::new(&encoding.layout(), recipe.model.hidden())?;
                if bytes.len() != 8 * network.parameters().len() {
                    return Err(damaged("its parameters do not fit its layers"));
                }
                for (parameter, bytes) in
                    network.parameters_mut().iter_mut().zip(bytes.as_chunks().0)
                {
                    *parameter = f64::from_le_bytes(*bytes);
                }
                Scorer::Network(encoding, network)
            }
            Form::Tree(encoding, tree) if tree.fits(&encoding.layout()) => {
                Scorer::Tree(encoding, tree)
            }
            Form::Tree(..) => return Err(damaged("its tree does not fit its inputs")),
            Form::Column(column) => Scorer::Column(column),
            Form::Program { files, environment } => {
                let (ModelSettings::Command(command), Some(files)) =
                    (&recipe.model, cut_files(files, bytes))
                else {
                    return Err(damaged("its program is incomplete"));
                };
                Scorer::Program(BlackBox {
                    command: command.clone(),
                    files,
                    environment,
                    cancel: Default::default(),
                })
            }
        };
        Ok(Self {
            recipe,
            accept,
            favourable,
            scorer,
        })
    }
}

fn cut_files(lengths: Vec<(String, usize)>, mut bytes: &[u8]) -> Option<Vec<(String, Bytes)>> {
    let cut = |(name, length)| Some((name, Bytes::copy_from_slice(bytes.split_off(..length)?)));
    lengths.into_iter().map(cut).collect()
}
