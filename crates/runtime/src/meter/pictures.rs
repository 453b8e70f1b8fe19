//! What a component draws for its page in the web UI. Nothing is drawn until someone looks.

use super::tap::stamp;
use crate::exec::shared::Shared;
use crate::{Context, mask_secrets};
use pampero_topology::readings::Sample;
use std::sync::Arc;

/// The most pictures that a worker gives of one component.
const MOST_PICTURES: usize = 40;
const TITLE_CHARS: usize = 120;

/// Gives titles, each with its picture as JSON.
pub type Artist = Arc<dyn Fn() -> Vec<(String, serde_json::Value)> + Send + Sync>;

impl Context {
    /// `draw` is called on another thread, about once a second while the component's page is open.
    #[doc(hidden)]
    pub fn show(&self, draw: impl Fn() -> Vec<(String, serde_json::Value)> + Send + Sync + 'static) {
        self.account().artist = Some(Arc::new(draw));
    }
}

/// Of the component's tasks in this worker. A picture is a sample whose stream is its title.
pub fn draw(shared: &Shared, component: usize) -> Vec<Sample> {
    let Some(declared) = shared.graph().components.get(component) else { return Vec::new() };
    let tasks = shared.layout.tasks_of(component).ids().filter(|&task| shared.post.is_local(task));
    let pictures = tasks.flat_map(|task| {
        let artist = shared.account(task).artist.clone();
        artist.map(|draw| draw()).unwrap_or_default().into_iter().map(move |(title, picture)| Sample {
            at_us: stamp(),
            component: declared.name.clone(),
            stream: mask_secrets(&title).chars().take(TITLE_CHARS).collect(),
            task,
            tuple: picture.to_string(),
        })
    });
    pictures.take(MOST_PICTURES).collect()
}
