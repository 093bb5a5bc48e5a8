//! S3 credentials, region and endpoint, from where the AWS tools keep them.
//!
//! Only the environment and the two files in `~/.aws` are read. No metadata service is ever asked.

use std::{collections::BTreeMap, io, path::PathBuf};

use rusty_s3::Credentials;

use crate::web::CaBundle;

pub(super) struct Account {
    /// `None` reads a public bucket.
    pub credentials: Option<Credentials>,
    /// Where the credentials came from, for the message that they were refused.
    pub origin: String,
    pub region: String,
    /// `None` is Amazon's.
    pub endpoint: Option<String>,
    pub bundle: Option<CaBundle>,
    /// An object of this size or more is uploaded in parts.
    pub multipart_threshold: u64,
    pub multipart_chunksize: u64,
}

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

fn read(path: Option<PathBuf>) -> Result<BTreeMap<String, Section>, String> {
    let Some(path) = path else {
        return Ok(BTreeMap::new());
    };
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

/// The AWS tools read `8MB` as 8 MiB.
fn size(saved: &Section, key: &str, default: u64) -> Result<u64, String> {
    let Some(text) = saved.get(&format!("s3.{key}")) else {
        return Ok(default);
    };
    let binary = text.to_uppercase().replace("IB", "B").replace('B', "iB");
    let size = binary.parse::<bytesize::ByteSize>();
    Ok(size
        .map_err(|_| format!("`{key}` in the AWS profile must be a size, such as 64MB"))?
        .0)
}

impl Account {
    pub fn find(
        environment: impl Fn(&str) -> Option<String>,
        home: Option<PathBuf>,
    ) -> Result<Self, String> {
        let variable = |names: &[&str]| {
            let mut values = names.iter().filter_map(|name| environment(name));
            values.find(|value| !value.is_empty())
        };
        let path = |name: &str, file: &str| {
            let usual = || Some(home.as_ref()?.join(".aws").join(file));
            variable(&[name]).map(PathBuf::from).or_else(usual)
        };
        let mut config = read(path("AWS_CONFIG_FILE", "config"))?;
        let mut secrets = read(path("AWS_SHARED_CREDENTIALS_FILE", "credentials"))?;
        let chosen = variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        let profile = chosen.as_deref().unwrap_or("default");
        let parts = [
            config.remove(profile),
            config.remove(&format!("profile {profile}")),
            secrets.remove(profile),
        ];
        // Its endpoint would be lost, and requests would go to Amazon.
        if profile != "default" && parts.iter().all(Option::is_none) {
            return Err(format!(
                "there is no AWS profile `{profile}`; check AWS_PROFILE and AWS_DEFAULT_PROFILE"
            ));
        }
        let saved: Section = parts.into_iter().flatten().flatten().collect();
        let setting =
            |names: &[&str], key: &str| variable(names).or_else(|| saved.get(key).cloned());

        let services = saved.get("services").map(|name| {
            let missing = || format!("the AWS profile `{profile}` names `[services {name}]`, which is not in its file");
            config.remove(&format!("services {name}")).ok_or_else(missing)
        });
        let services = services.transpose()?.unwrap_or_default();
        let in_files = [
            (&services, "s3.endpoint_url"),
            (&saved, "s3.endpoint_url"),
            (&saved, "endpoint_url"),
        ];
        let ignores = setting(
            &["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"],
            "ignore_configured_endpoint_urls",
        );
        let endpoint = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])
            .or_else(|| {
                in_files
                    .iter()
                    .find_map(|(section, key)| section.get(*key).cloned())
            })
            .filter(|_| !ignores.is_some_and(|value| value.eq_ignore_ascii_case("true")));
        let bundles = [
            ("AWS_CA_BUNDLE", variable(&["AWS_CA_BUNDLE"])),
            (
                "`ca_bundle` in the AWS profile",
                saved.get("ca_bundle").cloned(),
            ),
        ];
        let bundle = |(setting, path): (_, Option<String>)| {
            Some(CaBundle {
                setting,
                path: path?.into(),
            })
        };

        const KEYS: [&str; 3] = [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ];
        let (keys, origin) = match KEYS.map(|name| variable(&[name])) {
            [None, None, _] => (
                KEYS.map(|name| saved.get(&name.to_lowercase()).cloned()),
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
        Ok(Self {
            credentials,
            origin,
            region: setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region")
                .unwrap_or_else(|| "us-east-1".to_owned()),
            endpoint,
            bundle: bundles.into_iter().find_map(bundle),
            multipart_threshold: size(&saved, "multipart_threshold", 128 << 20)?,
            multipart_chunksize: size(&saved, "multipart_chunksize", 64 << 20)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "
[default]
region = eu-west-1
[profile  lab]
aws_access_key_id = key
aws_secret_access_key = secret
services = ours
# endpoint_url = https://commented.test
endpoint_url = https://general.test
ca_bundle = lab.pem
s3 =
  multipart_chunksize = 16MB
region = lab-1
[services ours]
dynamodb =
  endpoint_url = https://other.test
s3 =
  endpoint_url = https://s3.lab.test
[profile broken]
services = lost
";

    fn find(variables: &[(&str, &str)]) -> Result<Account, String> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        std::fs::write(home.path().join(".aws/config"), CONFIG).unwrap();
        let variable = |name: &str| Some(variables.iter().find(|v| v.0 == name)?.1.to_owned());
        Account::find(variable, Some(home.path().to_owned()))
    }

    #[test]
    fn the_profile_its_services_and_the_variables_have_the_precedence_of_the_aws_tools() {
        let lab = ("AWS_DEFAULT_PROFILE", "lab");
        let account = find(&[lab]).unwrap();
        assert_eq!(account.endpoint.unwrap(), "https://s3.lab.test");
        assert_eq!(
            (&*account.region, account.multipart_chunksize),
            ("lab-1", 16 << 20)
        );
        assert_eq!(account.bundle.unwrap().path, PathBuf::from("lab.pem"));

        let account = find(&[
            lab,
            ("AWS_ENDPOINT_URL", "http://x"),
            ("AWS_CA_BUNDLE", "b"),
        ])
        .unwrap();
        assert_eq!(account.endpoint.unwrap(), "http://x");
        assert_eq!(account.bundle.unwrap().setting, "AWS_CA_BUNDLE");
        let ignoring = find(&[lab, ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")]);
        assert_eq!(ignoring.unwrap().endpoint, None);

        let account = find(&[]).unwrap();
        assert!(account.endpoint.is_none() && account.credentials.is_none());
        assert_eq!(account.region, "eu-west-1");
    }

    #[test]
    fn a_name_that_leads_nowhere_does_not_send_requests_to_amazon() {
        for (profile, cause) in [("lba", "no AWS profile"), ("broken", "[services lost]")] {
            let keys = [("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")];
            let found = find(&[keys[0], keys[1], ("AWS_PROFILE", profile)]);
            assert!(found.is_err_and(|message| message.contains(cause)));
        }
    }
}
