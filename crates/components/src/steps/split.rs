use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use schemars::JsonSchema;
use serde::Deserialize;

/// Emits a tuple for each word of a field. A word is a run of Unicode letters, lower-cased. Text is not
/// normalised, so a combining accent ends a word.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SplitSettings {
    /// The string field to split.
    field: String,
    /// The name of the field that is emitted.
    into: String,
    /// Splits at this text, keeping case and empty pieces, instead of into words.
    #[serde(default, deserialize_with = "separator")]
    separator: Option<String>,
}

fn separator<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match String::deserialize(deserializer)? {
        text if text.is_empty() => {
            Err(serde::de::Error::custom("the separator is empty; leave it out to split into words"))
        }
        text => Ok(Some(text)),
    }
}

/// The `split` bolt: emits a tuple for each word of a field. A word is a run of Unicode letters,
/// lower-cased.
pub struct Split {
    settings: SplitSettings,
    lowered: String,
}

impl Split {
    pub fn new(field: impl Into<String>, into: impl Into<String>) -> Self {
        SplitSettings { field: field.into(), into: into.into(), separator: None }.into()
    }

    /// Splits at this text, keeping case and empty pieces, instead of into words.
    pub fn separator(mut self, separator: impl Into<String>) -> Self {
        self.settings.separator = Some(separator.into());
        self
    }
}

impl From<SplitSettings> for Split {
    fn from(settings: SplitSettings) -> Self {
        Self { settings, lowered: String::new() }
    }
}

impl BasicBolt for Split {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads([&self.settings.field]).fields([&self.settings.into]).never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let text: &str = input.get(&self.settings.field)?;
        if let Some(separator) = &self.settings.separator {
            return text.split(separator).try_for_each(|piece| out.emit([piece]));
        }
        for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            if word.is_ascii() {
                word.clone_into(&mut self.lowered);
                self.lowered.make_ascii_lowercase();
            } else {
                self.lowered = word.to_lowercase();
            }
            out.emit([&self.lowered])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_runtime::testing::{BoltTest, Outcome};
    use pampero_topology::values;

    #[test]
    fn words_are_runs_of_letters_in_lower_case() {
        let mut split = BoltTest::open(Split::new("line", "word"), ["line"]).unwrap();
        split.send(["Don’t_pay 17 ÉCUS—ΟΔΟΣ, 東京!"]);
        assert_eq!(split.values(), ["don", "t", "pay", "écus", "οδος", "東京"].map(|word| values![word]));
    }

    #[test]
    fn a_separator_keeps_case_and_empty_pieces() {
        let mut split = BoltTest::open(Split::new("line", "cell").separator(","), ["line"]).unwrap();
        split.send(["A,,1"]);
        assert_eq!(split.values(), [values!["A"], values![""], values!["1"]]);
    }

    #[test]
    fn a_field_that_is_not_text_fails_its_tuple() {
        let mut split = BoltTest::open(Split::new("line", "word"), ["line"]).unwrap();
        let input = split.send([7]);
        assert_eq!(split.outcome(input), Outcome::Failed);
        assert_eq!(split.errors(), ["the field `line` is 7, not a string"]);
    }
}
