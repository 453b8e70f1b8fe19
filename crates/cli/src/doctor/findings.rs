use pampero_tls::date;
use serde::Serialize;
use std::time::{Duration, SystemTime};

const EXPIRY_NOTICE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize)]
struct Finding {
    /// "ok", "warning" or "problem".
    severity: &'static str,
    subject: String,
    message: String,
}

#[derive(Default, Serialize)]
pub struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, severity: &'static str, subject: &str, message: impl ToString) {
        self.0.push(Finding { severity, subject: subject.to_owned(), message: message.to_string() });
    }

    pub fn ok(&mut self, subject: &str, message: impl ToString) {
        self.add("ok", subject, message);
    }

    pub fn warning(&mut self, subject: &str, message: impl ToString) {
        self.add("warning", subject, message);
    }

    pub fn problem(&mut self, subject: &str, message: impl ToString) {
        self.add("problem", subject, message);
    }

    /// Whether a certificate has long enough to run.
    pub fn expiry(&mut self, subject: &str, whose: &str, expires: SystemTime) -> bool {
        let left = expires.duration_since(SystemTime::now());
        let is_fine = left.as_ref().is_ok_and(|left| *left > EXPIRY_NOTICE);
        if !is_fine {
            let tense = if left.is_ok() { "expires" } else { "expired" };
            self.problem(
                subject,
                format!("{whose} {tense} at {}; renew it with `pampero certs`", date(expires)),
            );
        }
        is_fine
    }

    pub fn mentions(&self, subject: &str) -> bool {
        self.0.iter().any(|finding| finding.subject == subject)
    }

    pub fn problems(&self) -> usize {
        self.0.iter().filter(|finding| finding.severity == "problem").count()
    }

    pub fn table(&self) -> String {
        let line =
            |Finding { severity, subject, message }: &Finding| format!("{severity:8} {subject}: {message}");
        Vec::from_iter(self.0.iter().map(line)).join("\n")
    }
}
