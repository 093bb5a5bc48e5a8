//! S3's credentials, region and endpoint, with the precedence of the AWS tools.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::{Account, PARTS, Parts, aws_profile::Profile, http_address, instance_role, invalid};
use crate::web::{CaBundle, Client, Timeout, variable};

const KEYS: [(&str, Key); 3] = [
    ("AWS_ACCESS_KEY_ID", Key::AccessKeyId),
    ("AWS_SECRET_ACCESS_KEY", Key::SecretAccessKey),
    ("AWS_SESSION_TOKEN", Key::Token),
];

/// Where EKS, ECS and EC2 say that a role's credentials are to be had.
const ROLE: [(&str, Key); 8] = [
    ("AWS_ROLE_ARN", Key::RoleArn),
    ("AWS_ROLE_SESSION_NAME", Key::RoleSessionName),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", Key::WebIdentityTokenFile),
    ("AWS_ENDPOINT_URL_STS", Key::StsEndpoint),
    (
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        Key::ContainerCredentialsRelativeUri,
    ),
    (
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        Key::ContainerCredentialsFullUri,
    ),
    (
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        Key::ContainerAuthorizationTokenFile,
    ),
    ("AWS_EC2_METADATA_SERVICE_ENDPOINT", Key::MetadataEndpoint),
];

pub(super) fn account(bucket: &str, timeout: Timeout) -> Result<Account, String> {
    let profile = Profile::read()?;
    let value = |name| Some(variable(&[name])?.1);
    let (keys, origin) = match KEYS.map(|(name, _)| value(name)) {
        [None, None, _] => (
            KEYS.map(|(name, _)| profile.get(&name.to_lowercase())),
            format!("the keys of the AWS profile `{}`", profile.name),
        ),
        keys => (keys, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()),
    };
    let (settings, credentials) = match (&keys, instance_role()) {
        ([Some(_), Some(_), _], _) => (
            Vec::from_iter(KEYS.map(|(_, key)| key).into_iter().zip(keys)),
            Ok(origin),
        ),
        ([None, None, _], Some(role)) => {
            (ROLE.map(|(name, key)| (key, value(name))).into(), Ok(role))
        }
        ([None, None, _], None) if !profile.is_chosen => (
            Vec::new(),
            Err(
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or EFFORTLAB_INSTANCE_ROLE=true",
            ),
        ),
        _ => {
            return Err(format!(
                "{origin} are not both set; for single sign-on or an assumed role, first run `eval \"$(aws configure export-credentials --format env)\"`"
            ));
        }
    };
    let bundle = CaBundle::named_by("AWS_CA_BUNDLE").or_else(|| {
        let (setting, path) = (
            "`ca_bundle` in the AWS profile",
            profile.get("ca_bundle")?.into(),
        );
        Some(CaBundle { setting, path })
    });
    let client = Client::new(timeout, bundle);
    let endpoint = profile
        .endpoint()
        .map(|text| http_address(&text, "AWS_ENDPOINT_URL or the AWS profile"))
        .transpose()?;
    // Amazon's certificate does not cover a host name made from a bucket with dots.
    let is_host = endpoint.is_none() && !bucket.contains('.');
    let mut builder = (AmazonS3Builder::new().with_bucket_name(bucket))
        .with_http_connector(client.clone())
        .with_skip_signature(credentials.is_err())
        .with_disable_bulk_delete(true);
    for (key, value) in settings {
        builder = value
            .into_iter()
            .fold(builder, |builder, value| builder.with_config(key, value));
    }
    let usual = profile.setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
    let connect = move |named: Option<&str>| {
        let region = named.or(usual.as_deref()).unwrap_or("us-east-1");
        let china = || format!("https://s3.{region}.amazonaws.com.cn");
        let builder = builder.clone().with_region(region);
        let builder = match endpoint.clone().or(region.starts_with("cn-").then(china)) {
            Some(endpoint) => builder.with_endpoint(endpoint),
            None => builder.with_virtual_hosted_style_request(is_host),
        };
        Ok(Arc::new(builder.build().map_err(invalid)?) as _)
    };
    Ok(Account {
        connect: Box::new(connect),
        client,
        credentials,
        parts: Parts {
            threshold: profile
                .size("multipart_threshold")?
                .unwrap_or(PARTS.threshold),
            size: profile.size("multipart_chunksize")?.unwrap_or(PARTS.size),
        },
    })
}
