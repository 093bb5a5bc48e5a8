//! `effortlab cache keygen`, and finding the key that signs a push.

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use super::{Exit, Failure, print};
use effortlab_store::{PublicKey, SigningKey};

/// Make a key that signs your pushes, and print its public key for `trusted_keys`
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  effortlab cache keygen\n  effortlab cache keygen ci.key")]
pub struct Keygen {
    /// Where to write the secret key; if it is there already, only its public key is printed [default: ~/.config/effortlab/signing.key]
    file: Option<PathBuf>,
}

fn default_file() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".config/effortlab/signing.key"))
}

fn read(file: &std::path::Path) -> Result<SigningKey, String> {
    let bytes =
        effortlab_text::file::read_at_most(file, 1 << 10).map_err(|error| error.to_string())?;
    let key = effortlab_text::encoding::decode(&bytes, None)
        .text
        .parse::<SigningKey>();
    key.map_err(|error| error.to_string())
}

impl Keygen {
    pub fn execute(self) -> Result<Exit, Failure> {
        let is_default = self.file.is_none();
        let file = (self.file.or_else(default_file))
            .ok_or_else(|| Failure::usage("there is no home folder; name a file"))?;
        if file.symlink_metadata().is_err() {
            let secret = SigningKey::generate().map_err(Failure::failed)?;
            let mut options = fs::File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.write(true).create_new(true);
            (file.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| writeln!(options.open(&file)?, "{secret}"))
                .map_err(|error| Failure::cannot_write(&file, error))?;
            print::message(format_args!(
                "wrote the secret key to {}; never commit it",
                file.display()
            ));
        }
        let key = read(&file)
            .map_err(|why| Failure::usage(format!("{} exists already: {why}", file.display())))?;
        if !is_default {
            print::message(format_args!(
                "to sign with it, set {} to its path or its content",
                SigningKey::VARIABLE
            ));
        }
        print::message("list this public key under `trusted_keys` in effortlab.yaml:");
        print::data(format!("{}\n", key.public())).map(|()| Exit::Success)
    }
}

/// The key for a push, if there is one. It warns if the project itself would refuse what is pushed.
pub fn key_for_push(trusted: Option<&[PublicKey]>) -> Result<Option<SigningKey>, Failure> {
    const VARIABLE: &str = SigningKey::VARIABLE;
    // The variable's value is never printed, since it may be a mistyped secret.
    let key = match env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) => Some(match value.to_str() {
            Some(text) if text.trim().starts_with(SigningKey::PREFIX) => text
                .parse::<SigningKey>()
                .map_err(|why| format!("{VARIABLE} is not valid: {why}")),
            _ => read(value.as_ref()).map_err(|why| {
                format!("{VARIABLE} is neither a secret key nor the path of one: {why}")
            }),
        }),
        None => default_file().filter(|file| file.exists()).map(|file| {
            read(&file).map_err(|why| format!("cannot sign with {}: {why}", file.display()))
        }),
    };
    let key = key.transpose().map_err(Failure::usage)?;
    match (key.as_ref().map(SigningKey::public), trusted) {
        (None, Some(_)) => print::warning(format_args!(
            "there is no signing key, so this project will not use what is pushed; run `effortlab cache keygen`, or set {VARIABLE}"
        )),
        (Some(key), Some(trusted)) if !trusted.contains(&key) => print::warning(format_args!(
            "your key {key} is not in `trusted_keys`, so this project will not use what is pushed"
        )),
        _ => {}
    }
    Ok(key)
}
