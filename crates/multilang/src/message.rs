//! Reads one frame of a child's output.

use anyhow::{Result, anyhow, bail};
use pampero_topology::Value;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::ops::Range;

#[derive(Debug)]
pub enum Message {
    Pid,
    Emit(Emit),
    /// With the tuple's id, if that is one that it could have been given.
    Ack(Option<i64>),
    Fail(Option<i64>),
    Sync,
    Log {
        text: String,
        level: i64,
    },
    Error(String),
    Metric {
        name: String,
        value: Option<f64>,
    },
    Unknown(String),
}

#[derive(Debug)]
pub struct Emit {
    pub values: Result<Vec<Value>>,
    pub stream: Option<String>,
    pub task: Option<u32>,
    /// Whether the child waits to be told which tasks the tuple went to.
    pub asks_for_tasks: bool,
    pub anchors: Vec<Option<i64>>,
    /// A spout's id for the tuple, as it wrote it.
    pub id: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Written<'a> {
    #[serde(borrow)]
    command: Option<Cow<'a, str>>,
    pid: Option<&'a RawValue>,
    tuple: Option<&'a RawValue>,
    stream: Option<String>,
    task: Option<u32>,
    need_task_ids: Option<bool>,
    anchors: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    msg: Option<&'a RawValue>,
    level: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
}

/// Returns what the child has printed before the message, and the message if there is one. It is an error if a
/// message is damaged, since that may have been an emit.
pub fn parse(frame: &[u8]) -> Result<(&[u8], Option<Message>)> {
    let why = match read(frame) {
        Ok(message) => return Ok((&[], Some(message))),
        Err(why) => why,
    };
    let found = memchr::memchr_iter(b'{', frame).find_map(|at| Some((at, read(&frame[at..]).ok()?)));
    let (printed, message) = found.map_or((frame, None), |(at, message)| (&frame[..at], Some(message)));
    if message.is_none() && memchr::memmem::find(printed, b"\"command\"").is_some() {
        let frame = crate::stderr::shorten(&String::from_utf8_lossy(frame), 300);
        bail!("wrote a message that cannot be read ({why}): {frame}");
    }
    Ok((printed, message))
}

fn read(json: &[u8]) -> Result<Message> {
    match serde_json::from_slice::<Written<'_>>(json) {
        Ok(written) => written.into_message(),
        Err(why) if matches!(json.get(offset(json, &why)), Some(b'N' | b'I')) => {
            serde_json::from_slice::<Written<'_>>(&without_non_numbers(json))?.into_message()
        }
        Err(why) => Err(why.into()),
    }
}

fn offset(json: &[u8], why: &serde_json::Error) -> usize {
    let lines = json.split_inclusive(|&byte| byte == b'\n').take(why.line().saturating_sub(1));
    lines.map(<[u8]>::len).sum::<usize>() + why.column().saturating_sub(1)
}

/// Python writes these, though JSON has none of them.
fn without_non_numbers(json: &[u8]) -> Vec<u8> {
    let (mut mended, mut copied) = (Vec::new(), 0);
    for word in
        bare_words(json).filter(|word| matches!(&json[word.clone()], b"NaN" | b"Infinity" | b"-Infinity"))
    {
        mended.extend([&json[copied..word.start], b"null"].concat());
        copied = word.end;
    }
    [&mended, &json[copied..]].concat()
}

/// Where the numbers and other words outside strings are.
fn bare_words(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (mut at, mut is_in_string) = (0, false);
    std::iter::from_fn(move || {
        loop {
            match json.get(at)? {
                b'\\' => at += 1,
                b'"' => is_in_string = !is_in_string,
                byte if !is_in_string && is_in_word(byte) => {
                    let start = at;
                    at += json[at..].iter().take_while(|byte| is_in_word(byte)).count();
                    return Some(start..at);
                }
                _ => {}
            }
            at += 1;
        }
    })
}

fn text(value: Option<&RawValue>) -> String {
    let json = value.map_or("", RawValue::get);
    serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
}

fn id(value: &RawValue) -> Option<i64> {
    value.get().trim_matches('"').parse().ok()
}

fn values(tuple: Option<&RawValue>) -> Result<Vec<Value>> {
    let json = tuple.map(RawValue::get).filter(|json| json.starts_with('['));
    let json = json.ok_or_else(|| anyhow!("emitted a tuple that is not a list"))?;
    // The parser would round them to floats.
    let is_too_large = |word: &&str| {
        word.len() >= 20
            && !word.contains(['.', 'e', 'E'])
            && word.parse::<u64>().is_err()
            && word.parse::<i64>().is_err()
    };
    if let Some(number) = bare_words(json.as_bytes()).filter_map(|word| json.get(word)).find(is_too_large) {
        bail!("emitted the integer {number:.60}, which is beyond 64 bits; emit it as text");
    }
    let values = serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_half_pairs(json)));
    values.map_err(|why| anyhow!("emitted a tuple that cannot be read: {why}"))
}

/// JavaScript and Python can have half of a UTF-16 pair in a text, and UTF-8 cannot.
fn without_half_pairs(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::new();
    while let Some(at) = json.find('\\') {
        let (before, escape) = json.split_at(at);
        let (length, is_half) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
            (Some(0xd800..0xe000), _) => (6, true),
            _ => (2, false),
        };
        let Some((escape, after)) = escape.split_at_checked(length) else { break };
        mended.extend([before, if is_half { "\u{fffd}" } else { escape }]);
        json = after;
    }
    mended + json
}

impl Written<'_> {
    fn into_message(self) -> Result<Message> {
        let Some(command) = &self.command else {
            return self.pid.map(|_| Message::Pid).ok_or_else(|| anyhow!("it has no command"));
        };
        Ok(match &**command {
            "emit" => {
                let listed = |all: &RawValue| match serde_json::from_str::<Vec<&RawValue>>(all.get()) {
                    Ok(anchors) => anchors.into_iter().map(id).collect(),
                    Err(_) => vec![id(all)],
                };
                let task = self.task.filter(|&task| task != 0);
                Message::Emit(Emit {
                    values: values(self.tuple),
                    stream: self.stream,
                    task,
                    asks_for_tasks: self.need_task_ids != Some(false) && task.is_none(),
                    anchors: self.anchors.map(listed).unwrap_or_default(),
                    id: self.id.map(RawValue::to_owned),
                })
            }
            "ack" => Message::Ack(self.id.and_then(id)),
            "fail" => Message::Fail(self.id.and_then(id)),
            "sync" => Message::Sync,
            "log" => Message::Log { text: text(self.msg), level: self.level.and_then(id).unwrap_or(2) },
            "error" => Message::Error(text(self.msg)),
            "metrics" => {
                let value =
                    self.params.and_then(|it| it.get().parse::<f64>().ok()).filter(|it| it.is_finite());
                Message::Metric { name: text(self.name), value }
            }
            other => Message::Unknown(other.to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pampero_topology::values;

    fn emit(rest: &str) -> Emit {
        match parse(format!(r#"{{"command": "emit", {rest}}}"#).as_bytes()).unwrap() {
            ([], Some(Message::Emit(emit))) => emit,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn integers_are_exact_or_refused() {
        let exact =
            emit(r#""tuple": [16501247490175997961, -9223372036854775808, "99999999999999999999", 1e30]"#);
        assert_eq!(
            exact.values.unwrap(),
            values![16501247490175997961u64, i64::MIN, "99999999999999999999", 1e30]
        );
        for large in ["18446744073709551616", "-9223372036854775809"] {
            let why = emit(&format!(r#""tuple": [{{"a\"": [{large}]}}]"#)).values.unwrap_err().to_string();
            assert!(why.contains(large) && why.contains("64 bits"), "{why}");
        }
    }

    #[test]
    fn half_of_a_utf16_pair_is_the_replacement_character() {
        let values = emit(r#""tuple": ["cut \ud83d", "\ude00\ud83d\ude00\\ud83d"]"#).values.unwrap();
        assert_eq!(values, values!["cut \u{fffd}", "\u{fffd}😀\\ud83d"]);
    }

    #[test]
    fn pythons_non_numbers_are_null() {
        for first in ["NaN", "Infinity", "-Infinity"] {
            let values = emit(&format!("\n\"tuple\": [{first}, \"NaN\", -Infinity]")).values.unwrap();
            assert_eq!(values, values![Value::Null, "NaN", Value::Null]);
        }
    }

    #[test]
    fn anchors_are_a_list_or_one_id_and_only_a_plain_emit_is_answered() {
        assert_eq!(emit(r#""tuple": [], "anchors": ["7", 8, "x"]"#).anchors, [Some(7), Some(8), None]);
        assert_eq!(emit(r#""tuple": [], "anchors": "7""#).anchors, [Some(7)]);
        let asks = |rest: &str| emit(&format!(r#""tuple": [], {rest}"#)).asks_for_tasks;
        assert_eq!(
            [r#""task": 0"#, r#""task": 3"#, r#""need_task_ids": false"#].map(asks),
            [true, false, false]
        );
    }

    #[test]
    fn what_is_printed_before_a_message_is_told_from_it() {
        for printed in ["hello\n", "no line end", "{'a': {\"b\": 1}}\n", "{\"a\": 1}\n", "end\n"] {
            let frame = format!("{printed}{{\"command\": \"sync\"}}");
            assert!(
                matches!(parse(frame.as_bytes()), Ok((text, Some(Message::Sync))) if text == printed.as_bytes())
            );
        }
        assert!(matches!(parse(b"the"), Ok((b"the", None))));
        assert!(parse(br#"{"command": "emit", "tuple": [1, oops]}"#).is_err());
    }
}
