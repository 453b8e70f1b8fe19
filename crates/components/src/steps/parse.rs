use super::reshape::Reshape;
use anyhow::{Context as _, anyhow};
use pampero_formats::{Decoder, ParseSettings, to_text};
use pampero_runtime::{BasicBolt, BasicOutput, Context, Declarer, Result, Tuple};
use pampero_topology::{DEFAULT_STREAM, InvalidInput, Value, ValueRef};

/// The `parse` bolt: reads a record from a field, and emits its values as fields.
pub struct Parse {
    settings: ParseSettings,
    decoder: Option<Decoder>,
    reshape: Reshape,
}

impl Parse {
    /// Reads a JSON object. A member that it lacks is null, and a blank string emits nothing.
    pub fn json<S: Into<String>>(field: impl Into<String>, members: impl IntoIterator<Item = S>) -> Self {
        ParseSettings::json(field.into(), members.into_iter().map(Into::into).collect()).into()
    }
}

impl From<ParseSettings> for Parse {
    fn from(settings: ParseSettings) -> Self {
        Self { settings, decoder: None, reshape: Reshape::default() }
    }
}

impl BasicBolt for Parse {
    fn declare(&self, declarer: &mut Declarer) {
        let ParseSettings { field, keep_all, .. } = &self.settings;
        declarer.reads([field]).sets_aside().never_blocks();
        match self.settings.parsing().for_messages() {
            Ok(decoder) if *keep_all => {
                declarer.stream_like_input(DEFAULT_STREAM, &[field], &decoder.fields())
            }
            Ok(decoder) => declarer.fields(decoder.fields()),
            Err(why) => declarer.refuse(why),
        };
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let decoder = self.decoder.insert(self.settings.parsing().for_messages().map_err(InvalidInput::new)?);
        self.reshape = Reshape::new(context, decoder.fields());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let (field, decoder) = (&self.settings.field, self.decoder.as_ref().context("the bolt is not open")?);
        let decoded = match input.get(field)? {
            ValueRef::Null => Ok(None),
            ValueRef::Str(text) => decoder.decode(text),
            ValueRef::Bytes(bytes) => decoder.decode(&to_text(bytes)),
            other => decoder.decode(&other.to_string()),
        };
        let emitted = match decoded {
            Ok(Some(values)) => {
                out.emit(self.reshape.values(input.fields(), input.values(), &values).as_slice())
            }
            // The other fields are still worth having.
            Ok(None) if self.settings.keep_all => {
                let nulls = vec![Value::Null; decoder.fields().len()];
                out.emit(self.reshape.values(input.fields(), input.values(), &nulls).as_slice())
            }
            Ok(None) => Ok(()),
            Err(why) => Err(anyhow!("cannot parse the field `{field}`: {why}")),
        };
        emitted.or_else(|why| out.set_aside(input, why))
    }
}
