//! Blobs at an address, through `object_store`: in a bucket on S3, Google Cloud Storage or Azure, or on a web host.
//!
//! Each cloud's module finds its credentials, and with none it reads anonymously. Left to itself, the library would ask the machine's metadata address.

mod aws;
mod aws_profile;
mod azure;
mod download;
mod google;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, http::HttpBuilder, path::Path};
use url::Url;

pub use crate::web::Activity;
pub use download::{DownloadError, download};

use crate::backend::{Backend, Found, RemoteError};
use crate::web::{self, Blob, Client, Refusal, Timeout, WebError, block_on};
use effortlab_text::address;

type Objects = Arc<dyn ObjectStore>;

/// Makes the library's store, for the region that the bucket has named, if any.
type Connect = Box<dyn Fn(Option<&str>) -> Result<Objects, String> + Send + Sync>;

/// How to reach a bucket, and as whom.
struct Account {
    connect: Connect,
    client: Client,
    /// Where the credentials came from, or else how to give some.
    credentials: Result<String, &'static str>,
    /// From what size an object is uploaded in parts, so that a failure costs only one, and their size.
    parts: [u64; 2],
}

const PARTS: [u64; 2] = [128 << 20, 64 << 20];

impl Account {
    /// One whose store is the same in every region.
    fn new(
        objects: impl ObjectStore,
        client: Client,
        credentials: Result<String, &'static str>,
    ) -> Self {
        let objects: Objects = Arc::new(objects);
        Self {
            connect: Box::new(move |_| Ok(objects.clone())),
            client,
            credentials,
            parts: PARTS,
        }
    }
}

/// The name of the machine's credentials, if the user lets it ask its metadata address for them.
fn instance_role() -> Option<String> {
    let (_, value) = web::variable(&["EFFORTLAB_INSTANCE_ROLE"])?;
    matches!(&*value, "true" | "1").then(|| "the machine's role".into())
}

fn web_host(url: &Url, timeout: Timeout) -> Result<Account, String> {
    let client = Client::new(timeout, None);
    let builder = HttpBuilder::new().with_url(url.as_str());
    let builder = builder.with_http_connector(client.clone());
    let objects = builder.build().map_err(|_| "the address is not valid")?;
    let credentials = match address::secrets(url.as_str()) {
        [None, None] => Err("check the address, and whether it needs a user and password"),
        _ => Ok("the credentials in the address".into()),
    };
    Ok(Account::new(objects, client, credentials))
}

/// An endpoint, without a final slash.
fn http_address(text: &str) -> Result<String, String> {
    match Url::parse(text) {
        Ok(url) if address::is_web(url.as_str()) => Ok(url.as_str().trim_end_matches('/').into()),
        _ => Err("the endpoint must be an http:// or https:// address".into()),
    }
}

pub(crate) struct Bucket {
    name: String,
    account: Account,
    objects: RwLock<Objects>,
    /// The folder, or the one file, that the address names.
    root: Path,
    is_web_host: bool,
}

impl Bucket {
    pub const SCHEMES: &str = "it must start with file://, s3://, gs://, az:// or https://";

    /// Checks the address and finds credentials. Nothing is contacted.
    pub fn open(url: &Url, timeout: Timeout) -> Result<Self, String> {
        let (scheme, name) = (url.scheme(), url.host_str().unwrap_or_default());
        let is_web_host = address::is_web(url.as_str());
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let has_more = url.authority() != name || url.query().or(url.fragment()).is_some();
        let account = match scheme {
            _ if is_web_host => web_host(url, timeout)?,
            "s3" | "gs" | "az" if name.is_empty() || !name.chars().all(is_plain) || has_more => {
                return Err(format!(
                    "write it as {scheme}://BUCKET/PATH, with `#` and `?` escaped, and credentials in variables"
                ));
            }
            "s3" => aws::account(name, timeout)?,
            "gs" => google::account(name, timeout)?,
            "az" => azure::account(name, timeout)?,
            _ => return Err(Self::SCHEMES.into()),
        };
        // `Path::from` would escape some signs, and so name other keys.
        let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let folders = path
            .split('/')
            .filter(|one| !one.is_empty() && !is_web_host);
        let root = Path::parse(Vec::from_iter(folders).join("/"));
        Ok(Self {
            name: name.to_owned(),
            objects: RwLock::new((account.connect)(None)?),
            account,
            root: root.map_err(|_| "its path has a control character")?,
            is_web_host,
        })
    }

    /// Asks about a name below the root, and again if the bucket turns out to be in another region.
    async fn ask<T>(
        &self,
        name: &str,
        request: impl AsyncFn(Objects, &Path) -> object_store::Result<T>,
    ) -> Result<T, WebError> {
        let path = Path::from_iter(self.root.parts().chain(Path::from(name).parts()));
        let objects = Arc::clone(&self.objects.read().unwrap_or_else(PoisonError::into_inner));
        match request(objects, &path).await.map_err(WebError::from) {
            Err(WebError::Refused(answer)) if answer.moved_to().is_some() => {
                let moved = (self.account.connect)(answer.moved_to()).map_err(WebError::Failed)?;
                *self.objects.write().unwrap_or_else(PoisonError::into_inner) = moved.clone();
                Ok(request(moved, &path).await?)
            }
            result => result,
        }
    }

    /// A blob's size, and unless `head` is set its bytes.
    async fn read(&self, name: &str, limit: u64, head: bool) -> Result<(u64, Bytes), WebError> {
        let mut options = GetOptions::new().with_head(head);
        options.extensions.insert(Blob(limit));
        let read = async |objects: Objects, path: &Path| {
            let found = objects.get_opts(path, options.clone()).await?;
            match head {
                true => Ok((found.meta.size, Bytes::new())),
                false => Ok((found.meta.size, found.bytes().await?)),
            }
        };
        self.ask(name, read).await
    }

    /// Whether the server says that it has no such blob. A cloud does so by a code, which a gateway before it lacks.
    fn is_absence(&self, error: &WebError) -> bool {
        let is_own = |answer: &Refusal| self.is_web_host || !answer.code.is_empty();
        (error.of_blob()).is_some_and(|answer| answer.lacks_blob() && is_own(answer))
    }

    /// What went wrong, and what to check.
    fn explain(&self, error: WebError) -> RemoteError {
        let WebError::Refused(answer) = &error else {
            return RemoteError::Unavailable(error.to_string());
        };
        let is_about_access = matches!(answer.status, 401 | 403)
            || answer.is_denial()
            || answer.code.contains("Token")
            || answer.code.contains("Access");
        RemoteError::Refused(match &self.account.credentials {
            _ if answer.lacks_bucket() => {
                return RemoteError::Unavailable(format!("there is no bucket `{}`", self.name));
            }
            Err(advice) if is_about_access => {
                format!("{error}, and no credentials were found; {advice}")
            }
            Ok(origin) if answer.is_denial() => {
                format!("{error}; check {origin}, and what that may do")
            }
            Ok(origin) if is_about_access => {
                format!("the credentials were not accepted ({answer}); check {origin}")
            }
            _ => {
                return RemoteError::Unavailable(format!(
                    "{error}; check the address, and any endpoint and region"
                ));
            }
        })
    }
}

/// No file of a store starts with a tag. The content type tells nothing, as hosts guess it from the name.
fn is_page(body: &[u8]) -> bool {
    let start = effortlab_text::encoding::decode(&body[..body.len().min(256)], None);
    start.text.trim_start().starts_with('<')
}

async fn upload(
    objects: Objects,
    path: &Path,
    bytes: &Bytes,
    [threshold, size]: [u64; 2],
) -> object_store::Result<()> {
    // S3 takes at most 5 GiB at once, and up to 10,000 parts of 5 MiB or more.
    let length = bytes.len() as u64;
    if length < threshold.clamp(1, 5 << 30) {
        return objects.put(path, bytes.clone().into()).await.map(drop);
    }
    let size = (size.max(length.div_ceil(10_000))).clamp(5 << 20, 5 << 30);
    let mut upload = objects.put_multipart(path).await?;
    let send = |part| upload.put_part(bytes.slice_ref(part).into());
    let sent = stream::iter(bytes.chunks(size as usize).map(send)).buffered(4);
    let joined = match sent.try_collect().await {
        Ok(()) => upload.complete().await.map(drop),
        failed => failed,
    };
    if joined.is_err() {
        // Parts that stay are charged for.
        drop(upload.abort().await);
    }
    joined
}

impl Backend for Bucket {
    fn get(&self, name: &str, limit: u64) -> Result<Found, RemoteError> {
        // A page that stands for a missing file may be longer than the file.
        match block_on(self.read(name, limit.max(1 << 20), false)) {
            Ok((_, bytes)) if is_page(&bytes) => Ok(Found::Ambiguous(
                "it answers with a web page; check the address, and that it needs no sign-in"
                    .into(),
            )),
            Ok((_, bytes)) => Ok(Found::Blob(bytes)),
            Err(WebError::TooLarge) => Err(RemoteError::Damaged(name.to_owned())),
            Err(error) if self.is_absence(&error) => Ok(Found::Missing),
            Err(error) if error.of_blob().is_some_and(Refusal::may_lack_blob) => {
                Ok(Found::Ambiguous(self.explain(error).to_string()))
            }
            Err(error) => Err(self.explain(error)),
        }
    }

    fn size(&self, name: &str) -> Result<Option<u64>, RemoteError> {
        match block_on(self.read(name, 0, true)) {
            Err(error) if error.of_blob().is_some_and(Refusal::may_lack_blob) => Ok(None),
            found => Ok(Some(found.map_err(|error| self.explain(error))?.0)),
        }
    }

    fn put(&self, name: &str, bytes: Bytes) -> Result<(), RemoteError> {
        let put =
            async |objects, path: &Path| upload(objects, path, &bytes, self.account.parts).await;
        block_on(self.ask(name, put)).map_err(|error| self.explain(error))
    }

    fn delete(&self, name: &str) -> Result<(), RemoteError> {
        match block_on(self.ask(name, async |objects, path| objects.delete(path).await)) {
            Err(WebError::Refused(answer)) if answer.lacks_blob() => Ok(()),
            deleted => deleted.map_err(|error| self.explain(error)),
        }
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<String>>, RemoteError> {
        if self.is_web_host {
            return Ok(None);
        }
        let list = async |objects: Objects, path: &Path| {
            let names = objects
                .list(Some(path))
                .map_ok(|found| found.location.into());
            names.try_collect().await
        };
        match block_on(self.ask(folder, list)) {
            Err(WebError::Refused(answer))
                if answer.may_lack_blob() && answer.code != "NoSuchKey" =>
            {
                Ok(None)
            }
            Err(WebError::Refused(answer)) if answer.lacks_blob() => Ok(Some(Vec::new())),
            listed => listed.map(Some).map_err(|error| self.explain(error)),
        }
    }

    fn paused(&self) -> Duration {
        self.account.client.activity().paused
    }
}
