//! The process that has the knowledge, as nimbus sees it.

use crate::HELPER_COMMAND;
use crate::messages::{Answer, Ask, frame};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tonic::Status;

type Waiting = Mutex<HashMap<u64, oneshot::Sender<Result<Answer, String>>>>;

pub struct Helper {
    input: tokio::sync::Mutex<ChildStdin>,
    waiting: Arc<Waiting>,
    asked: AtomicU64,
    /// Cancelling it kills the process.
    pub ended: CancellationToken,
}

async fn hand_out(mut output: ChildStdout, waiting: &Waiting) -> io::Result<()> {
    loop {
        let mut content = vec![0; output.read_u64_le().await? as usize];
        output.read_exact(&mut content).await?;
        let (id, answer) = rmp_serde::from_slice(&content).map_err(io::Error::other)?;
        waiting.lock().remove(&id).map(|asker| asker.send(answer));
    }
}

impl Helper {
    /// It ends with the term at the latest.
    pub fn start(term: &CancellationToken) -> io::Result<Self> {
        // An upgrade may have replaced the file that this process was started from.
        let own = Some(Path::new("/proc/self/exe"))
            .filter(|it| it.exists())
            .map_or_else(std::env::current_exe, |it| Ok(it.into()))?;
        let mut command = Command::new(own);
        command
            .arg0("pampero")
            .arg(HELPER_COMMAND)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| io::Error::other("it has no pipes"))?;
        let helper =
            Self { input: input.into(), waiting: Arc::default(), asked: 0.into(), ended: term.child_token() };
        let (ended, waiting) = (helper.ended.clone(), helper.waiting.clone());
        tokio::spawn(async move {
            let has_died = ended.run_until_cancelled(hand_out(output, &waiting)).await.is_some();
            ended.cancel();
            child.start_kill().ok();
            if let Some(status) = child.wait().await.ok().filter(|_| has_died) {
                tracing::warn!(
                    "the source manager's helper has ended ({status}); the next call starts another"
                );
            }
        });
        Ok(helper)
    }

    /// The process is killed if it has not answered in time. The future has to be run to its end.
    pub async fn ask(&self, ask: Ask, patience: Duration) -> Result<Answer, Status> {
        let (id, (reply, answer)) = (self.asked.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.waiting.lock().insert(id, reply);
        let exchange = async {
            self.input.lock().await.write_all(&frame(&(id, ask))).await.ok()?;
            answer.await.ok()
        };
        let outcome = tokio::time::timeout(patience, self.ended.run_until_cancelled(exchange)).await;
        if let Ok(Some(Some(answer))) = outcome {
            return answer.map_err(Status::invalid_argument);
        }
        self.ended.cancel();
        Err(match outcome {
            Err(_) => {
                Status::invalid_argument("it is past the source manager's limit of time, and was stopped")
            }
            Ok(_) => Status::aborted(
                "this call, or another at the same time, took the source manager past its limit of memory or time",
            ),
        })
    }
}
