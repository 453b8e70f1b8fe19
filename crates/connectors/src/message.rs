//! Between a message's bytes and a tuple.

use anyhow::anyhow;
use pampero_formats::{Decoder, Encoder, Format, Parsing, to_text};
use pampero_runtime::{Declarer, SpoutOutput, Tracking, Tuple};
use pampero_topology::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a message is from.
pub type About = Vec<(&'static str, Value)>;

/// What a source makes of each message.
pub struct Reader {
    decoder: Option<Decoder>,
    metadata: Vec<String>,
}

pub enum Read {
    Emitted,
    /// It holds no record, and so no ack will come.
    Blank,
    SetAside(String),
}

impl Reader {
    /// The variants of `M` are named after what its source says [about](About) a message.
    pub fn new<M: Serialize>(parse: Option<&Parsing>, metadata: &[M]) -> Result<Self, String> {
        let name = |wanted| Some(serde_json::to_value(wanted).ok()?.as_str()?.to_owned());
        let decoder = parse.map(Parsing::for_messages).transpose()?;
        Ok(Self { decoder, metadata: metadata.iter().filter_map(name).collect() })
    }

    pub fn declare(reader: Result<Self, String>, declarer: &mut Declarer) {
        match &reader {
            Ok(Self { decoder, metadata }) => {
                let own = decoder.as_ref().map_or(vec!["value"], Decoder::fields);
                declarer.fields(own.into_iter().chain(metadata.iter().map(String::as_str)))
            }
            Err(why) => declarer.refuse(why),
        };
    }

    pub fn emit(
        &self,
        id: u64,
        payload: Option<&[u8]>,
        about: impl Fn() -> About,
        out: &mut SpoutOutput,
    ) -> Read {
        let values = match &self.decoder {
            Some(decoder) => {
                decoder.decode(&to_text(payload.unwrap_or_default())).map_err(|why| anyhow!(why))
            }
            None => Ok(Some(vec![payload.map(text_or_bytes).into()])),
        };
        let emitted = values.and_then(|values| {
            let Some(mut values) = values else { return Ok(Read::Blank) };
            let about = if self.metadata.is_empty() { Vec::new() } else { about() };
            let find =
                |name: &String| about.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
            values.extend(self.metadata.iter().map(|name| find(name).unwrap_or_default()));
            out.emit_with_id(id, &values).map(|()| Read::Emitted)
        });
        emitted.unwrap_or_else(|why| set_aside(id, payload, about(), why, out))
    }
}

pub fn set_aside(
    id: u64,
    payload: Option<&[u8]>,
    about: About,
    why: anyhow::Error,
    out: &mut SpoutOutput,
) -> Read {
    let (record, told) =
        (about.into_iter().chain([("text", payload.map(text_or_bytes).into())]), format!("{why:#}"));
    out.set_aside(Tracking::Id(id), record.map(|(name, value)| (name.to_owned(), value)).collect(), why);
    Read::SetAside(told)
}

pub fn text_or_bytes(bytes: &[u8]) -> Value {
    std::str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.to_vec()), Value::from)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MessageFormat {
    #[default]
    Json,
    Text,
    Csv,
}

impl MessageFormat {
    pub fn encoder(self, field: &Option<String>) -> Encoder {
        let format = match self {
            Self::Json => Format::Jsonl,
            Self::Text => Format::Text,
            Self::Csv => Format::Csv,
        };
        Encoder { format, field: field.clone() }
    }
}

pub fn encode(encoder: &Encoder, input: &Tuple<'_>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    encoder.encode(input.fields(), input.values(), &mut bytes).map(|()| bytes).map_err(|why| why.to_string())
}
