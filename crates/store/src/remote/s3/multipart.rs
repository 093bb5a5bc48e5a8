//! Uploads a large object in parts. One request is limited to 5 GiB, and a failure then costs only its part.

use rusty_s3::{S3Action, actions::CreateMultipartUpload};
use ureq::http::Method;

use super::{Bucket, SIGNATURE_LIFETIME, error_code};
use crate::remote::{RemoteError, Result};

/// S3's limits.
pub(super) const MAX_REQUEST_BYTES: u64 = 5 << 30;
const MIN_PART_BYTES: u64 = 5 << 20;
const MAX_PARTS: u64 = 10_000;

fn part_size(total: u64, wanted: u64) -> u64 {
    wanted
        .max(total.div_ceil(MAX_PARTS))
        .clamp(MIN_PART_BYTES, MAX_REQUEST_BYTES)
}

fn not_s3() -> RemoteError {
    RemoteError::Unavailable("its answer to an upload in parts is not what S3 sends".into())
}

impl Bucket {
    pub(super) fn put_in_parts(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let keys = self.credentials();
        let created = self.write(&Method::POST, &[], |bucket| {
            bucket
                .create_multipart_upload(keys, key)
                .sign(SIGNATURE_LIFETIME)
        })?;
        let created =
            CreateMultipartUpload::parse_response(&String::from_utf8_lossy(&created.body));
        let created = created.map_err(|_| not_s3())?;
        let upload = created.upload_id();
        self.send_parts(key, upload, bytes).inspect_err(|_| {
            // Parts that stay are charged for.
            drop(self.write(&Method::DELETE, &[], |bucket| {
                bucket
                    .abort_multipart_upload(keys, key, upload)
                    .sign(SIGNATURE_LIFETIME)
            }));
        })
    }

    fn send_parts(&self, key: &str, upload: &str, bytes: &[u8]) -> Result<()> {
        let (keys, mut tags) = (self.credentials(), Vec::new());
        let size = part_size(bytes.len() as u64, self.account.multipart_chunksize);
        for (number, part) in (1..).zip(bytes.chunks(size as usize)) {
            let reply = self.write(&Method::PUT, part, |bucket| {
                bucket
                    .upload_part(keys, key, number, upload)
                    .sign(SIGNATURE_LIFETIME)
            })?;
            tags.push(reply.header("etag").ok_or_else(not_s3)?.to_owned());
        }
        let tags = || tags.iter().map(String::as_str);
        let list = self
            .located()
            .complete_multipart_upload(keys, key, upload, tags())
            .body();
        let reply = self.write(&Method::POST, list.as_bytes(), |bucket| {
            bucket
                .complete_multipart_upload(keys, key, upload, tags())
                .sign(SIGNATURE_LIFETIME)
        })?;
        // S3 sends the status before it has joined the parts, so a failure comes with 200.
        match error_code(&reply) {
            code if code.is_empty() => Ok(()),
            code => Err(RemoteError::Unavailable(format!(
                "it could not join the parts of an upload ({code})"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_to_s3s_limits() {
        for total in [1, 6 << 30, 1 << 40, 5 << 40] {
            for wanted in [0, 64 << 20, u64::MAX] {
                let size = part_size(total, wanted);
                assert!((5 << 20..=5 << 30).contains(&size) && total.div_ceil(size) <= 10_000);
            }
        }
    }
}
