//! S3's credentials, region and endpoint, with the precedence of the AWS tools.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

use super::{Account, PARTS, aws_profile::Profile, http_address, instance_role};
use crate::web::{CaBundle, Client, Timeout, variable};

const KEYS: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

/// Where EKS, ECS and EC2 say that a role's credentials are to be had.
const ROLE: [&str; 8] = [
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_ENDPOINT_URL_STS",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
];

pub(super) fn account(bucket: &str, timeout: Timeout) -> Result<Account, String> {
    let profile = Profile::read()?;
    let value = |name| (name, variable(&[name]).map(|(_, value)| value));
    let (keys, origin) = match KEYS.map(value) {
        [(_, None), (_, None), _] => (
            KEYS.map(|name| (name, profile.get(&name.to_lowercase()))),
            format!("the keys of the AWS profile `{}`", profile.name),
        ),
        keys => (keys, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()),
    };
    let (settings, origin) = match (&keys[0].1, &keys[1].1, instance_role()) {
        (Some(_), Some(_), _) => (keys.into(), Some(origin)),
        (None, None, Some(role)) => (ROLE.map(value).into(), Some(role)),
        (None, None, None) if !profile.is_chosen => (Vec::new(), None),
        _ => {
            return Err(format!(
                "{origin} are not both set; for single sign-on or an assumed role, first run `eval \"$(aws configure export-credentials --format env)\"`"
            ));
        }
    };
    let client = Client::new(
        timeout,
        CaBundle::named_by("AWS_CA_BUNDLE").or(profile.bundle()),
    );
    let endpoint = profile
        .endpoint()
        .as_deref()
        .map(http_address)
        .transpose()?;
    // Amazon's certificate does not cover a host name made from a bucket with dots.
    let is_host = endpoint.is_none() && !bucket.contains('.');
    let mut builder = (AmazonS3Builder::new().with_bucket_name(bucket))
        .with_http_connector(client.clone())
        .with_skip_signature(origin.is_none())
        .with_disable_bulk_delete(true);
    for (name, value) in settings
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    {
        // The library knows all but one by their names.
        let key = (name.to_lowercase().parse()).unwrap_or(AmazonS3ConfigKey::MetadataEndpoint);
        builder = builder.with_config(key, value);
    }
    let usual = profile.setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
    let connect = move |named: Option<&str>| {
        let region = named.or(usual.as_deref()).unwrap_or("us-east-1");
        let china = || format!("https://s3.{region}.amazonaws.com.cn");
        let builder = builder.clone().with_region(region);
        let builder = match (endpoint.clone()).or(region.starts_with("cn-").then(china)) {
            Some(endpoint) => builder.with_endpoint(endpoint),
            None => builder.with_virtual_hosted_style_request(is_host),
        };
        Ok(Arc::new(builder.build().map_err(|error| error.to_string())?) as _)
    };
    Ok(Account {
        connect: Box::new(connect),
        client,
        credentials: origin.ok_or("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or EFFORTLAB_INSTANCE_ROLE=true"),
        parts: [
            profile.size("multipart_threshold")?.unwrap_or(PARTS[0]),
            profile.size("multipart_chunksize")?.unwrap_or(PARTS[1]),
        ],
    })
}
