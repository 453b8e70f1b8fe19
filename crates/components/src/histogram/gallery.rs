//! The latest windows of a few of a task's keys, kept for the web UI.

use super::fold::Built;
use super::picture::picture;
use crate::window::Closed;
use pampero_topology::Value;
use parking_lot::Mutex;
use std::sync::Arc;

const MOST_KEYS: usize = 20;

type Exhibit = (Vec<Value>, Arc<Closed<Built>>);

#[derive(Clone, Default)]
pub struct Gallery(Arc<Mutex<Vec<Exhibit>>>);

impl Gallery {
    /// A key keeps its place until it has been quiet for a whole window, so that a page can stay on it.
    pub fn offer(&self, key: Vec<Value>, window: Closed<Built>) {
        let mut shown = self.0.lock();
        let is_full = shown.len() == MOST_KEYS;
        let own = shown.iter().position(|(other, _)| *other == key);
        match own.or_else(|| shown.iter().position(|(_, other)| is_full && other.end < window.start)) {
            Some(at) => shown[at] = (key, window.into()),
            None if is_full => {}
            None => shown.push((key, window.into())),
        }
    }

    pub fn draw(&self) -> Vec<(String, serde_json::Value)> {
        let text = |value: &Value| match value {
            Value::Str(text) => text.clone(),
            other => serde_json::to_string(other).unwrap_or_default(),
        };
        // The task must not wait for the drawing.
        let shown = self.0.lock().clone();
        shown
            .iter()
            .map(|(key, window)| (Vec::from_iter(key.iter().map(text)).join(", "), picture(window)))
            .collect()
    }
}
