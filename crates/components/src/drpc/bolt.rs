use super::{RETURN_INFO, ReturnInfo};
use anyhow::{Context as _, anyhow};
use pampero_runtime::drpc::send_result;
use pampero_runtime::{BasicBolt, BasicOutput, Declarer, Result, Tuple};
use pampero_topology::{Value, ValueRef};
use schemars::JsonSchema;
use serde::Deserialize;

/// Returns each tuple as a result of the `drpc` request that it belongs to. With no settings, its first value is the
/// result and its second the request's `return-info`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReturnSettings {
    /// The field that has the result. Several are returned as a map.
    #[serde(default)]
    result: Vec<String>,
    /// The field that has the return-info. With `result`, the default is `return-info`.
    info: Option<String>,
}

/// The `return` bolt: returns each tuple as a result of the [`Drpc`](crate::Drpc) request that it belongs to.
///
/// By default its first value is the result, and its second the request's `return-info`.
#[derive(Default)]
pub struct Return(ReturnSettings);

impl Return {
    /// Takes the result from a field, or as a map from several, and finds `return-info` by its name.
    pub fn fields<S: Into<String>>(fields: impl IntoIterator<Item = S>) -> Self {
        ReturnSettings { result: fields.into_iter().map(Into::into).collect(), info: None }.into()
    }
}

impl From<ReturnSettings> for Return {
    fn from(ReturnSettings { result, info }: ReturnSettings) -> Self {
        Self(ReturnSettings { info: info.or((!result.is_empty()).then(|| RETURN_INFO.to_owned())), result })
    }
}

impl BasicBolt for Return {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(self.0.result.iter().chain(&self.0.info)).never_blocks();
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let info: ValueRef<'_> = match &self.0.info {
            Some(field) => input.get(field)?,
            None => input.values().get(1).context("it needs two values: a result, and the return-info")?,
        };
        let ReturnInfo { id, task } = info.as_str().and_then(|it| serde_json::from_str(it).ok()).ok_or_else(|| {
            let found = info.to_string();
            anyhow!("`{found:.40}` is not a request's return-info; emit that second, or name its field in `info`")
        })?;
        match self.0.result.as_slice() {
            [] => send_result(out, task, id, input.get::<ValueRef<'_>>(0)?),
            [only] => send_result(out, task, id, input.get::<ValueRef<'_>>(only)?),
            several => {
                let entries = several.iter().map(|field| Ok((field.clone(), input.get(field)?)));
                send_result(out, task, id, Value::Map(entries.collect::<Result<_>>()?))
            }
        }
    }
}
