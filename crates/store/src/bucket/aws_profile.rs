//! The chosen profile in the two files of `~/.aws`, which `object_store` does not read.

use std::{collections::BTreeMap, io, path::PathBuf};

use crate::web::{CaBundle, variable};

/// A section's settings. One that is indented below `s3 =` is `s3.NAME`.
type Section = BTreeMap<String, String>;

fn sections(text: &str) -> BTreeMap<String, Section> {
    let mut sections = BTreeMap::<_, Section>::new();
    let (mut heading, mut parent) = (String::new(), None::<(String, usize)>);
    for line in text.lines() {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            heading = Vec::from_iter(name.split_whitespace())
                .join(" ")
                .replace('"', "");
            parent = None;
            sections.entry(heading.clone()).or_default();
        } else if let Some((key, value)) = line
            .split_once('=')
            .filter(|_| !line.starts_with(['#', ';']))
        {
            let (key, value) = (key.trim().to_lowercase(), value.trim());
            parent = parent.filter(|(_, own)| indent > *own);
            let key = match &parent {
                Some((parent, _)) => format!("{parent}.{key}"),
                None if value.is_empty() => {
                    parent = Some((key, indent));
                    continue;
                }
                None => key,
            };
            sections
                .entry(heading.clone())
                .or_default()
                .insert(key, value.to_owned());
        }
    }
    sections
}

/// The sections of the file that a variable names, or else of the usual one.
fn read(name: &'static str, usual: &str) -> Result<BTreeMap<String, Section>, String> {
    let path = variable(&[name]).map_or(format!("~/.aws/{usual}"), |(_, path)| path);
    let home = || std::env::home_dir()?.into_os_string().into_string().ok();
    let path =
        shellexpand::full_with_context_no_errors(&path, home, |name| std::env::var(name).ok());
    let path = PathBuf::from(&*path);
    match effortlab_text::file::read(&path) {
        Ok(bytes) => Ok(sections(
            &effortlab_text::encoding::decode(&bytes, None).text,
        )),
        // `/dev/null` is the usual way to have no file.
        Err(error) if error.kind() == io::ErrorKind::NotFound || !path.is_file() => {
            Ok(BTreeMap::new())
        }
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

pub(super) struct Profile {
    pub name: String,
    /// Whether a variable names it.
    pub is_chosen: bool,
    saved: Section,
}

impl Profile {
    pub fn read() -> Result<Self, String> {
        let mut config = read("AWS_CONFIG_FILE", "config")?;
        let mut secrets = read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        let chosen = variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        let name = chosen.clone().map_or("default".into(), |(_, name)| name);
        let parts = [
            config.remove(&name),
            config.remove(&format!("profile {name}")),
            secrets.remove(&name),
        ];
        // Its endpoint would be lost, and requests would go to Amazon.
        if name != "default" && parts.iter().all(Option::is_none) {
            return Err(format!(
                "there is no AWS profile `{name}`; check AWS_PROFILE and AWS_DEFAULT_PROFILE"
            ));
        }
        let mut saved: Section = parts.into_iter().flatten().flatten().collect();
        if let Some(section) = saved.get("services").map(|own| format!("services {own}")) {
            let missing = || {
                format!("the AWS profile `{name}` names `[{section}]`, which is not in its file")
            };
            saved.extend(config.remove(&section).ok_or_else(missing)?);
        }
        let is_chosen = chosen.is_some();
        Ok(Self {
            name,
            is_chosen,
            saved,
        })
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.saved.get(key).cloned()
    }

    /// The first of the variables, or else the profile's key.
    pub fn setting(&self, variables: &[&'static str], key: &str) -> Option<String> {
        variable(variables).map_or_else(|| self.get(key), |(_, value)| Some(value))
    }

    pub fn bundle(&self) -> Option<CaBundle> {
        let setting = "`ca_bundle` in the AWS profile";
        let path = self.get("ca_bundle")?.into();
        Some(CaBundle { setting, path })
    }

    /// `None` is Amazon's.
    pub fn endpoint(&self) -> Option<String> {
        let ignores = self.setting(
            &["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"],
            "ignore_configured_endpoint_urls",
        );
        self.setting(
            &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"],
            "s3.endpoint_url",
        )
        .or_else(|| self.get("endpoint_url"))
        .filter(|_| !ignores.is_some_and(|value| value.eq_ignore_ascii_case("true")))
    }

    /// A size under `s3`. The AWS tools read `8MB` as 8 MiB.
    pub fn size(&self, key: &str) -> Result<Option<u64>, String> {
        let parse = |text: String| {
            let binary = text.to_uppercase().replace("IB", "B").replace('B', "iB");
            binary.parse().map(|bytesize::ByteSize(size)| size)
        };
        let size = self.get(&format!("s3.{key}")).map(parse).transpose();
        size.map_err(|_| format!("`{key}` in the AWS profile must be a size, such as 64MB"))
    }
}
