pub mod bolt;
pub mod bolt_output;
pub mod builder;
pub mod context;
pub mod declare;
pub mod outside;
pub mod positions;
pub mod secret;
pub mod setup;
pub mod side_streams;
pub mod spout;
pub mod spout_output;
pub mod transaction;
pub mod tuple;

fn strings<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}
