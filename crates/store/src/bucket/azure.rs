//! The account and credentials for Azure Blob Storage, from the variables of the Azure tools.

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::{Account, http_address, instance_role};
use crate::web::{Client, Timeout, variable};

const CONNECTION: &str = "AZURE_STORAGE_CONNECTION_STRING";

/// The fields of a connection string, and the variables that count without one. The library reads the other variables.
const FIELDS: [(Key, &str, &str); 4] = [
    (Key::AccountName, "AccountName", "AZURE_STORAGE_ACCOUNT"),
    (Key::Endpoint, "BlobEndpoint", "AZURE_STORAGE_ENDPOINT"),
    (Key::AccessKey, "AccountKey", "AZURE_STORAGE_KEY"),
    (
        Key::SasKey,
        "SharedAccessSignature",
        "AZURE_STORAGE_SAS_TOKEN",
    ),
];

/// The setting that chooses each kind of credentials, in the order of precedence.
const KINDS: [(Key, &str); 5] = [
    (Key::AccessKey, "access_key"),
    (Key::SasKey, "sas_token"),
    (Key::ClientSecret, "client_secret"),
    (Key::FederatedTokenFile, "workload_identity"),
    (Key::UseAzureCli, "azure_cli"),
];

pub(super) fn account(container: &str, timeout: Timeout) -> Result<Account, String> {
    let (_, connection) = variable(&[CONNECTION]).unwrap_or_default();
    let field = |name: &str| {
        let value = |field: &str| Some(field.trim().strip_prefix(name)?.strip_prefix('=')?.into());
        connection.split(';').find_map(value)
    };
    let mut builder = MicrosoftAzureBuilder::from_env();
    for (key, name, own) in FIELDS {
        if !connection.is_empty() {
            builder = builder.with_config(key, field(name).unwrap_or(String::new()));
        } else if let Some((_, value)) = variable(&[own]) {
            builder = builder.with_config(key, value);
        }
    }
    let setting = |key| (builder.get_config_value(&key)).filter(|v| !["", "false"].contains(&&**v));
    let suffix = field("EndpointSuffix").unwrap_or("core.windows.net".into());
    let usual = setting(Key::AccountName).map(|name| format!("https://{name}.blob.{suffix}"));
    let unnamed = format!("set AZURE_STORAGE_ACCOUNT, or a {CONNECTION} with AccountName");
    let endpoint = http_address(&setting(Key::Endpoint).or(usual).ok_or(unnamed)?)?;
    let given = KINDS.iter().find(|(key, _)| setting(*key).is_some());
    let kind = (given.map(|(_, kind)| *kind)).or(instance_role().map(|_| "managed_identity"));
    let origin = kind.map(|kind| format!("the {} of the AZURE_ variables", kind.replace('_', " ")));
    let client = Client::new(timeout, None);
    let objects = (builder
        .with_container_name(container)
        .with_endpoint(endpoint))
    .with_http_connector(client.clone())
    .with_credential_type(kind.unwrap_or("auto"))
    .with_skip_signature(kind.is_none())
    .build();
    // The library's own message may quote the key.
    let unusable = "the account or credentials in the AZURE_ variables are incomplete or not valid";
    let objects = (objects.ok()).filter(|_| kind.is_some() || connection.is_empty());
    let objects = objects.ok_or(unusable)?;
    let advice = "set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or EFFORTLAB_INSTANCE_ROLE=true";
    Ok(Account::new(objects, client, origin.ok_or(advice)))
}
