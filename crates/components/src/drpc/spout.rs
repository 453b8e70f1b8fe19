use super::gather::{Combine, Gather, reply};
use super::{RETURN_INFO, ReturnInfo};
use anyhow::{Context as _, anyhow};
use pampero_formats::Span;
use pampero_runtime::drpc::{Caller, News, Request, Wicket};
use pampero_runtime::{Context, Declarer, FailCause, Next, OnFail, Result, Spout, SpoutOutput};
use pampero_topology::{Function, Reply, Trouble, Value, limits};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Emits each call of a function as `args` and `return-info`, and answers it with what reaches a `return` bolt.
/// Calls come from `pampero call`, and from `/drpc/FUNCTION` on nimbus's HTTP address.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrpcSettings {
    /// The function's name, which no other topology of the cluster may serve.
    function: String,
    /// With `first`, the first result is the answer. The others wait until all of the request's tuples are acked.
    #[serde(default)]
    gather: Gather,
    /// Other names for the two fields.
    #[serde(default = "storms_fields")]
    fields: Vec<String>,
    /// A call that has no answer in this time gets 504. The default is the topology's timeout.
    timeout: Option<Span>,
    /// While a nimbus has this many calls unanswered, another gets 503.
    #[serde(default = "default_queue")]
    queue: u32,
    /// Whether only the topology's owner and admins may call it, and not every viewer and user.
    #[serde(default)]
    private: bool,
}

fn storms_fields() -> Vec<String> {
    vec!["args".to_owned(), RETURN_INFO.to_owned()]
}

fn default_queue() -> u32 {
    256
}

/// The `drpc` spout: emits each call of a function as `args` and `return-info`, and answers it with
/// what reaches a [`Return`](crate::Return).
pub struct Drpc {
    settings: DrpcSettings,
    combine: Option<Combine>,
    /// Set when it opens.
    post: Option<(Context, Arc<Wicket>)>,
    last_id: u64,
    /// By id, and so oldest first.
    pending: BTreeMap<u64, Pending>,
    gathered_bytes: usize,
}

struct Pending {
    caller: Caller,
    deadline: Instant,
    results: Vec<Value>,
    bytes: usize,
}

impl Drpc {
    /// The first result of a request is its answer.
    pub fn new(function: impl Into<String>) -> Self {
        Self::from(DrpcSettings {
            function: function.into(),
            gather: Gather::First,
            fields: storms_fields(),
            timeout: None,
            queue: default_queue(),
            private: false,
        })
    }

    /// Waits until all of a request's tuples are acked, and answers with what `combine` makes of its
    /// results. There may be none, and they are in no order. An error fails the call.
    pub fn gather<T: Into<Value>>(
        mut self,
        mut combine: impl FnMut(Vec<Value>) -> Result<T> + 'static,
    ) -> Self {
        self.combine = Some(Box::new(move |results| combine(results).map(Into::into)));
        self
    }

    /// How long a call may take. The default is the topology's timeout.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(Span(timeout));
        self
    }

    /// How many calls a nimbus may have unanswered. The default is 256.
    pub fn queue(mut self, calls: u32) -> Self {
        self.settings.queue = calls;
        self
    }

    /// Lets only the topology's owner and admins call it.
    pub fn private(mut self) -> Self {
        self.settings.private = true;
        self
    }

    fn remove(&mut self, id: u64) -> Option<Pending> {
        self.pending.remove(&id).inspect(|pending| self.gathered_bytes -= pending.bytes)
    }

    fn refuse(&mut self, id: u64, trouble: Trouble, why: impl ToString) {
        if let Some(pending) = self.remove(id) {
            pending.caller.tell(trouble.because(why));
        }
    }

    /// Returns how long the oldest request has left.
    fn expire(&mut self, now: Instant) -> Duration {
        while let Some((&id, oldest)) = self.pending.first_key_value() {
            if oldest.deadline > now {
                return oldest.deadline - now;
            }
            self.refuse(id, Trouble::TimedOut, "");
        }
        Duration::MAX
    }

    fn gather_one(&mut self, id: u64, result: Value, bytes: usize) {
        let Some(pending) = self.pending.get_mut(&id) else { return };
        let bytes = bytes.max(size_of::<Value>());
        pending.results.push(result);
        (pending.bytes, self.gathered_bytes) = (pending.bytes + bytes, self.gathered_bytes + bytes);
        if pending.bytes > limits::TUPLE_BYTES {
            let why = format!("its results are larger than the limit of {} MiB", limits::TUPLE_BYTES >> 20);
            self.refuse(id, Trouble::Failed, why);
        } else if self.gathered_bytes > limits::CALL_BYTES_IN_ALL {
            let most = limits::CALL_BYTES_IN_ALL >> 20;
            let why = format!("its spout is gathering {most} MiB of results, which is the limit");
            self.refuse(id, Trouble::Unavailable, why);
        }
    }
}

fn answer(caller: Caller, answer: Result<Value>) {
    let within_limit = |reply: Reply| match &reply {
        Reply::Text(text) | Reply::Json(text) if text.len() > limits::TUPLE_BYTES => None,
        Reply::Bytes(bytes) if bytes.len() > limits::TUPLE_BYTES => None,
        _ => Some(reply),
    };
    let too_large = || anyhow!("its answer is larger than the limit of {} MiB", limits::TUPLE_BYTES >> 20);
    let reply = answer.and_then(reply).and_then(|reply| within_limit(reply).ok_or_else(too_large));
    let failed = |why| Trouble::Failed.because(pampero_runtime::mask_secrets(&format!("{why:#}")));
    caller.tell(reply.unwrap_or_else(failed));
}

impl From<DrpcSettings> for Drpc {
    fn from(settings: DrpcSettings) -> Self {
        Self {
            combine: settings.gather.combine(),
            settings,
            post: None,
            // A late result for the task's last instance must not pass for one of this instance's. The
            // ids stay exact in JavaScript.
            last_id: RandomState::new().hash_one(()) >> 12,
            pending: BTreeMap::new(),
            gathered_bytes: 0,
        }
    }
}

impl Spout for Drpc {
    fn declare(&self, declarer: &mut Declarer) {
        let DrpcSettings { function, fields, timeout, queue, private, .. } = self.settings.clone();
        if fields.len() != 2 {
            declarer.refuse("`fields` takes two names, such as [args, return_info]");
        }
        // No request is replayed, so there is nowhere to rewind to.
        declarer.fields(fields).rewinds();
        declarer.serves(Function { name: function, timeout: timeout.map(|span| span.0), queue, private });
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.post =
            Some((context.clone(), Wicket::of(context).context("it was not declared as a function")?));
        Ok(())
    }

    fn activate(&mut self) -> Result<()> {
        self.post.iter().for_each(|(context, wicket)| wicket.open(context));
        Ok(())
    }

    fn deactivate(&mut self) -> Result<()> {
        self.post.iter().for_each(|(context, wicket)| wicket.close(context));
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let now = Instant::now();
        let rest = self.expire(now);
        let taken = self.post.as_ref().and_then(|(context, wicket)| Some((context.task(), wicket.take()?)));
        let Some((task, Request { args, deadline, caller })) = taken else { return Ok(Next::After(rest)) };
        if deadline <= now {
            caller.tell(Trouble::TimedOut.because(""));
            return Ok(Next::More);
        }
        self.last_id += 1;
        let id = self.last_id;
        out.emit_with_id(id, [args, serde_json::to_string(&ReturnInfo { id, task })?])?;
        self.pending.insert(id, Pending { caller, deadline, results: Vec::new(), bytes: 0 });
        Ok(Next::More)
    }

    fn hear(&mut self, id: u64, news: News<'_>) {
        match news {
            News::Rejected { bolt, error } => {
                self.refuse(id, Trouble::Failed, format!("`{bolt}` failed the request: {error}"))
            }
            News::Result(result, bytes) if self.combine.is_some() => {
                self.gather_one(id, result.into(), bytes)
            }
            News::Result(result, _) => {
                if let Some(pending) = self.remove(id) {
                    answer(pending.caller, Ok(result.into()));
                }
            }
        }
    }

    /// Without gathering the request goes on waiting, since a bolt that does not anchor may yet return a result.
    fn ack(&mut self, id: u64) -> Result<()> {
        if self.combine.is_some()
            && let Some(Pending { caller, results, .. }) = self.remove(id)
            && let Some(combine) = &mut self.combine
        {
            answer(caller, combine(results));
        }
        Ok(())
    }

    fn fail(&mut self, id: u64, cause: FailCause) -> Result<OnFail> {
        let (trouble, why) = match cause {
            FailCause::TimedOut => (Trouble::TimedOut, ""),
            FailCause::WorkerLost => (Trouble::Unavailable, "a worker was lost before it had an answer"),
            FailCause::Unavailable => (Trouble::Unavailable, "something that one of its bolts needs is down"),
            _ => (Trouble::Failed, "a bolt failed the request"),
        };
        self.refuse(id, trouble, why);
        Ok(OnFail::Forget)
    }
}
