//! S3 credentials, region and endpoint, from where the AWS tools keep them.
//!
//! Only the environment and the two files in `~/.aws` are read. No metadata service is ever asked.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use rusty_s3::Credentials;

pub(super) struct Account {
    /// `None` reads a public bucket.
    pub credentials: Option<Credentials>,
    /// Where the credentials came from, for the message that they were refused.
    pub origin: String,
    pub region: String,
    pub endpoint: Option<String>,
}

fn variable(names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| env::var(name).ok())
        .find(|value| !value.is_empty())
}

/// The keys of one `[section]` of the file that `variable` names, or else of `~/.aws/NAME`.
fn section(variable: &str, name: &str, headings: &[&str]) -> BTreeMap<String, String> {
    let usual = || Some(env::home_dir()?.join(".aws").join(name));
    let path = env::var_os(variable).map(PathBuf::from).or_else(usual);
    let text = path
        .and_then(|path| crate::text::decode_strict(&fs::read(path).ok()?))
        .unwrap_or_default();
    let (mut keys, mut inside) = (BTreeMap::new(), false);
    for line in text.lines().map(str::trim) {
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = headings.contains(&heading.trim());
        } else if let Some((key, value)) = line.split_once('=').filter(|_| inside) {
            keys.insert(key.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    keys
}

impl Account {
    pub fn find() -> Result<Self, String> {
        let chosen = variable(&["AWS_PROFILE"]);
        let profile = chosen.as_deref().unwrap_or("default");
        let mut saved = section(
            "AWS_CONFIG_FILE",
            "config",
            &[profile, &format!("profile {profile}")],
        );
        saved.extend(section(
            "AWS_SHARED_CREDENTIALS_FILE",
            "credentials",
            &[profile],
        ));
        let from_variables = [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ]
        .map(|n| variable(&[n]));
        let from_files = [
            "aws_access_key_id",
            "aws_secret_access_key",
            "aws_session_token",
        ]
        .map(|n| saved.remove(n));
        let (keys, origin) = match from_variables {
            [None, None, _] => (
                from_files,
                format!("the keys of the AWS profile `{profile}`"),
            ),
            keys => (
                keys,
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".to_owned(),
            ),
        };
        let credentials = match keys {
            [Some(key), Some(secret), Some(token)] => {
                Some(Credentials::new_with_token(key, secret, token))
            }
            [Some(key), Some(secret), None] => Some(Credentials::new(key, secret)),
            [None, None, _] if chosen.is_none() => None,
            _ => {
                return Err(format!(
                    "{origin} are not both set; for a role or single sign-on, first run \
                     `eval \"$(aws configure export-credentials --format env)\"`"
                ));
            }
        };
        let region =
            variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or_else(|| saved.remove("region"));
        let endpoint = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]);
        Ok(Self {
            credentials,
            origin,
            region: region.unwrap_or_else(|| "us-east-1".to_owned()),
            endpoint: endpoint.or_else(|| saved.remove("endpoint_url")),
        })
    }
}
