//! `pampero why`.

use crate::inspect::Format;
use anyhow::Result;
use pampero_client::Client;

use pampero_monitor::why::{self, Finding};
use serde_json::json;

fn paragraph(finding: &Finding) -> String {
    let quoted = [("Error", &finding.error), ("Example", &finding.example)];
    let quoted = quoted.into_iter().filter_map(|(label, text)| Some(format!("{label}: {}", text.as_ref()?)));
    let rest = Vec::from_iter(finding.details.iter().cloned().chain(quoted));
    let lines = [finding.summary.as_str()].into_iter().chain(rest.iter().flat_map(|text| text.lines()));
    Vec::from_iter(lines).join("\n  ")
}

pub async fn run(mut client: Client, name: &str, format: Format) -> Result<()> {
    let scene = client.measure(name).await?;
    let findings = why::explain(&scene);
    let all_clear = why::all_clear(&scene, &findings);
    let report =
        json!({"name": name, "status": scene.status.status, "all_clear": all_clear, "findings": findings});
    format.show(&report, |_| {
        Vec::from_iter(all_clear.into_iter().chain(findings.iter().map(paragraph))).join("\n\n")
    })
}
