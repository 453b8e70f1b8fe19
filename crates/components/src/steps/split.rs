use crate::keyed::{Key, key_of};
use pampero_formats::{ascii_words, is_lower_case_ascii};
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use pampero_topology::ValueRef;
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
    /// Fields of the input to emit after each word.
    #[serde(default)]
    keep: Vec<String>,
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
    /// Emits each word of `field` as the field `into`.
    pub fn new(field: impl Into<String>, into: impl Into<String>) -> Self {
        SplitSettings { field: field.into(), into: into.into(), separator: None, keep: Vec::new() }.into()
    }

    /// Splits at this text, keeping case and empty pieces, instead of into words.
    pub fn separator(mut self, separator: impl Into<String>) -> Self {
        self.settings.separator = Some(separator.into());
        self
    }

    /// Emits these fields of the input after each word.
    pub fn keep<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.settings.keep = fields.into_iter().map(Into::into).collect();
        self
    }

    #[inline(always)]
    fn split(&mut self, text: &str, mut emit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        if let Some(separator) = &self.settings.separator {
            return text.split(separator).try_for_each(emit);
        }
        let lowered = if is_lower_case_ascii(text) {
            text
        } else if text.is_ascii() {
            text.clone_into(&mut self.lowered);
            self.lowered.make_ascii_lowercase();
            &self.lowered
        } else {
            return self.split_unicode(text, emit);
        };
        for word in ascii_words(lowered) {
            emit(word)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn split_unicode(&mut self, text: &str, mut emit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            if word.is_ascii() {
                word.clone_into(&mut self.lowered);
                self.lowered.make_ascii_lowercase();
            } else {
                self.lowered = word.to_lowercase();
            }
            emit(&self.lowered)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn split_keeping(&mut self, text: &str, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let kept = key_of(input, &self.settings.keep)?;
        self.split(text, |word| {
            out.emit(Key::from_iter([ValueRef::Str(word)].into_iter().chain(kept.iter().cloned())).as_slice())
        })
    }
}

impl From<SplitSettings> for Split {
    fn from(settings: SplitSettings) -> Self {
        Self { settings, lowered: String::new() }
    }
}

impl BasicBolt for Split {
    fn declare(&self, declarer: &mut Declarer) {
        let SplitSettings { field, into, keep, .. } = &self.settings;
        declarer.reads([field]).reads(keep).fields([into].into_iter().chain(keep)).never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let text: &str = input.get(&self.settings.field)?;
        if !self.settings.keep.is_empty() {
            return self.split_keeping(text, input, out);
        }
        self.split(
            text,
            #[inline(always)]
            |word| out.emit([word]),
        )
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
    fn ascii_is_split_like_any_other_text() {
        let mut split = BoltTest::open(Split::new("line", "word"), ["line"]).unwrap();
        ["The South_Wind, 17", "it's", ""].into_iter().for_each(|line| _ = split.send([line]));
        assert_eq!(split.values(), ["the", "south", "wind", "it", "s"].map(|word| values![word]));
    }

    #[test]
    fn a_separator_keeps_case_and_empty_pieces() {
        let mut split = BoltTest::open(Split::new("line", "cell").separator(","), ["line"]).unwrap();
        split.send(["A,,1"]);
        assert_eq!(split.values(), [values!["A"], values![""], values!["1"]]);
    }

    #[test]
    fn kept_fields_follow_each_word() {
        let mut split = BoltTest::open(Split::new("line", "word").keep(["n"]), ["n", "line"]).unwrap();
        split.send((7, "a b"));
        assert_eq!(split.values(), [values!["a", 7], values!["b", 7]]);
    }

    #[test]
    fn a_field_that_is_not_text_fails_its_tuple() {
        let mut split = BoltTest::open(Split::new("line", "word"), ["line"]).unwrap();
        let input = split.send([7]);
        assert_eq!(split.outcome(input), Outcome::Failed);
        assert_eq!(split.errors(), ["the field `line` is 7, not a string"]);
    }
}
