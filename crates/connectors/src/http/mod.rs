//! HTTP, in and out.

mod source;
mod webhook;

pub use source::HttpSource;
pub use webhook::WebhookSettings;
