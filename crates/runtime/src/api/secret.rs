use pampero_topology::InvalidInput;
use parking_lot::RwLock;
use serde::Deserialize;
use std::borrow::Cow;
use std::io::Read;
use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt, fs};

const MOST_BYTES: u64 = 1 << 20;
const MASK: &str = "[secret]";

/// The values that this process has read, longest first.
static REVEALED: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Where a secret is kept on the worker's host: `env:VARIABLE` or `file:/PATH`.
///
/// Only this reference is submitted. A task gets the value from [`Context::secret`](crate::Context::secret).
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", description = "", extend("format" = "secret"))]
pub struct Secret(Source);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Source {
    Variable(String),
    File(PathBuf),
}

impl FromStr for Secret {
    type Err = InvalidInput;

    fn from_str(reference: &str) -> Result<Self, InvalidInput> {
        match reference.split_once(':') {
            Some(("env", name)) if !name.is_empty() && !name.contains(['=', '\0']) => {
                Ok(Self(Source::Variable(name.to_owned())))
            }
            Some(("file", path)) if path.starts_with('/') => Ok(Self(Source::File(path.into()))),
            _ => Err(InvalidInput::new(
                "a secret is not given itself, but as env:VARIABLE or file:/PATH on the worker's host",
            )),
        }
    }
}

impl TryFrom<String> for Secret {
    type Error = InvalidInput;

    fn try_from(reference: String) -> Result<Self, InvalidInput> {
        reference.parse()
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Variable(name) => write!(f, "env:{name}"),
            Source::File(path) => write!(f, "file:{}", path.display()),
        }
    }
}

impl Secret {
    #[doc(hidden)]
    pub fn reveal(&self) -> Result<String, InvalidInput> {
        let value =
            self.read().map_err(|why| InvalidInput::new(format!("cannot read the secret {self}: {why}")))?;
        // A log in JSON quotes again what `{:?}` has quoted.
        let once = quoted_forms(&value);
        let twice = once.iter().flat_map(|form| quoted_forms(form));
        let mut revealed = REVEALED.write();
        for form in twice.chain(once.clone()).chain([value.clone()]) {
            if !revealed.contains(&form) {
                revealed.push(form);
            }
        }
        revealed.sort_by_key(|form| std::cmp::Reverse(form.len()));
        Ok(value)
    }

    /// No error holds any of the value.
    fn read(&self) -> Result<String, String> {
        let mut bytes = Vec::new();
        match &self.0 {
            Source::Variable(name) => {
                bytes = env::var_os(name)
                    .ok_or("it is not set; workers have their supervisor's environment")?
                    .into_encoded_bytes();
            }
            Source::File(path) => {
                fs::File::open(path)
                    .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
                    .map_err(|why| why.to_string())?;
            }
        }
        if bytes.len() as u64 > MOST_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MOST_BYTES >> 20));
        }
        let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
        match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
            "" => Err("it is empty".to_owned()),
            value => Ok(value.to_owned()),
        }
    }
}

/// As `{:?}` and JSON write a text between their quotes.
fn quoted_forms(text: &str) -> Vec<String> {
    let quoted = [format!("{text:?}"), serde_json::to_string(text).unwrap_or_default()];
    quoted.iter().filter_map(|it| Some(it.strip_prefix('"')?.strip_suffix('"')?.to_owned())).collect()
}

/// Takes the secrets that this process has read out of a text.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    let mask = |text: Cow<'_, str>, secret: &String| text.replace(secret, MASK).into();
    REVEALED.read().iter().filter(|secret| text.contains(*secret)).fold(text.into(), mask)
}
