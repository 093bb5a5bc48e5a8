//! The credentials for Google Cloud Storage.

use std::path::PathBuf;

use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::{Account, http_address, instance_role};
use crate::web::{Client, Timeout, variable};

const CREDENTIALS: [(&str, Key); 3] = [
    ("GOOGLE_OAUTH_ACCESS_TOKEN", Key::BearerToken),
    ("GOOGLE_SERVICE_ACCOUNT_KEY", Key::ServiceAccountKey),
    (
        "GOOGLE_APPLICATION_CREDENTIALS",
        Key::ApplicationCredentials,
    ),
];

/// The file of `gcloud auth application-default login`.
fn login() -> Option<(String, Key, String)> {
    let folder = match cfg!(windows) {
        true => PathBuf::from(variable(&["APPDATA"])?.1),
        false => std::env::home_dir()?.join(".config"),
    };
    let file = folder.join("gcloud/application_default_credentials.json");
    let path = file.to_str().filter(|_| file.exists())?.to_owned();
    Some((path.clone(), Key::ApplicationCredentials, path))
}

pub(super) fn account(bucket: &str, timeout: Timeout) -> Result<Account, String> {
    let client = Client::new(timeout, None);
    let mut builder = (GoogleCloudStorageBuilder::new().with_bucket_name(bucket))
        .with_http_connector(client.clone())
        .with_disable_bulk_delete(true);
    if let Some((_, endpoint)) = variable(&["STORAGE_EMULATOR_HOST"]) {
        builder = builder.with_base_url(&http_address(&endpoint)?);
    }
    let given =
        |(name, key): (&'static str, Key)| Some((name.to_owned(), key, variable(&[name])?.1));
    let origin = match CREDENTIALS.into_iter().find_map(given).or_else(login) {
        Some((origin, key, value)) => {
            builder = builder.with_config(key, value);
            Some(origin)
        }
        None => instance_role(),
    };
    // The library's own message may quote the key.
    let unusable = |_| {
        format!(
            "{} names no readable key of a service account, nor a user's login; for any other kind, set GOOGLE_OAUTH_ACCESS_TOKEN",
            origin.clone().unwrap_or_default()
        )
    };
    let objects = builder.with_skip_signature(origin.is_none()).build();
    let objects = objects.map_err(unusable)?;
    let advice = "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`, or set EFFORTLAB_INSTANCE_ROLE=true";
    Ok(Account::new(objects, client, origin.ok_or(advice)))
}
