//! The account and credentials for Azure Blob Storage, from the variables of the Azure tools.

use std::sync::Arc;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::{Account, PARTS, http_address, instance_role};
use crate::web::{Client, Timeout, variable};

const CONNECTION: &str = "AZURE_STORAGE_CONNECTION_STRING";

/// Each setting's variables, and its field in a connection string.
const SETTINGS: [(Key, &[&str], &str); 11] = [
    (
        Key::AccountName,
        &["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"],
        "AccountName",
    ),
    (
        Key::Endpoint,
        &["AZURE_STORAGE_SERVICE_ENDPOINT"],
        "BlobEndpoint",
    ),
    (
        Key::AccessKey,
        &["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"],
        "AccountKey",
    ),
    (
        Key::SasKey,
        &["AZURE_STORAGE_SAS_TOKEN"],
        "SharedAccessSignature",
    ),
    (Key::ClientId, &["AZURE_CLIENT_ID"], ""),
    (Key::AuthorityId, &["AZURE_TENANT_ID"], ""),
    (Key::AuthorityHost, &["AZURE_AUTHORITY_HOST"], ""),
    (Key::ClientSecret, &["AZURE_CLIENT_SECRET"], ""),
    (Key::FederatedTokenFile, &["AZURE_FEDERATED_TOKEN_FILE"], ""),
    (Key::UseAzureCli, &["AZURE_USE_AZURE_CLI"], ""),
    (Key::MsiEndpoint, &["IDENTITY_ENDPOINT"], ""),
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
        let mut fields = connection
            .split(';')
            .filter_map(|field| field.trim().split_once('='));
        Some(
            fields
                .find(|(key, _)| key.eq_ignore_ascii_case(name))?
                .1
                .to_owned(),
        )
    };
    let setting = |wanted: Key| {
        let (_, variables, name) = SETTINGS.iter().find(|(key, ..)| *key == wanted)?;
        let found = field(name).map(|value| (CONNECTION, value));
        found
            .or_else(|| variable(variables))
            .filter(|(_, value)| value != "false")
    };
    let (endpoint, name) = (
        setting(Key::Endpoint),
        setting(Key::AccountName).unwrap_or_default().1,
    );
    let endpoint = match (endpoint, field("EndpointSuffix")) {
        (Some((origin, endpoint)), _) => http_address(&endpoint, origin)?,
        _ if name.is_empty() => {
            return Err(format!(
                "set AZURE_STORAGE_ACCOUNT, or a {CONNECTION} with AccountName or BlobEndpoint"
            ));
        }
        (_, suffix) => format!(
            "https://{name}.blob.{}",
            suffix.as_deref().unwrap_or("core.windows.net")
        ),
    };
    let given = KINDS
        .into_iter()
        .find_map(|(key, kind)| Some((kind, setting(key)?.0.to_owned())));
    let (kind, origin) = given
        .or_else(|| Some(("managed_identity", instance_role()?)))
        .unzip();
    let client = Client::new(timeout, None);
    let settings = SETTINGS
        .iter()
        .filter_map(|(key, ..)| Some((*key, setting(*key)?.1)));
    let builder = settings.fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| {
        builder.with_config(key, value)
    });
    let objects = (builder.with_account(name).with_container_name(container))
        .with_endpoint(endpoint)
        .with_http_connector(client.clone())
        .with_credential_type(kind.unwrap_or("auto"))
        .with_skip_signature(kind.is_none())
        .build();
    // The library's own message may quote the key.
    let unusable = |_| {
        format!(
            "the account, or the credentials of {}, are incomplete or not valid",
            origin.as_deref().unwrap_or(CONNECTION)
        )
    };
    let objects = Arc::new(objects.map_err(unusable)?);
    Ok(Account {
        connect: Box::new(move |_| Ok(objects.clone())),
        client,
        credentials: origin.ok_or("set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or EFFORTLAB_INSTANCE_ROLE=true"),
        parts: PARTS,
    })
}
