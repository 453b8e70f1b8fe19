//! The keys of a topology file that belong to no built-in.

/// Each with its type, or its values, and its meaning.
pub const TOP_LEVEL: [(&str, &str, &str); 15] = [
    ("name", "string", "Unique in a cluster."),
    ("workers", "integer", "Worker processes on a cluster."),
    ("guarantee", "at-most-once at-least-once exactly-once", "What is promised of each tuple."),
    ("timeout", "string", "How long a tuple tree may take before it is replayed, or `off`."),
    ("max_pending", "integer", "The most trees pending in one spout task."),
    ("max_tries", "integer", "How often a tuple is rejected before it is a dead letter."),
    ("hang_timeout", "string", "How long one call to a component may take, or `off`."),
    ("priority", "integer", "The higher is served first when the cluster is short."),
    ("checkpoints", "string", "Turns checkpoints on: a folder, or `s3://BUCKET/PREFIX`."),
    ("checkpoint_interval", "string", "The time from one checkpoint to the next."),
    ("resources", "string", "The folder that shell components run in, from where this file is."),
    ("conf", "object", "Settings in Storm's form, which shell components are given."),
    ("params", "object", "Names and their defaults, for `${name}`."),
    ("spouts", "object", "Sources, by name."),
    ("bolts", "object", "Steps and sinks, by name."),
];

/// What `convert` prints in place of a built-in, for a Java class that has none.
pub const PLACEHOLDER: &str = "replace-this";

pub const OF_EVERY_COMPONENT: [(&str, &str, &str); 5] = [
    ("parallelism", "integer", "Executors."),
    ("tasks", "integer", "Instances, shared out among the executors."),
    ("cpu", "string", "The cores that the scheduler sets aside for each executor."),
    ("memory", "string", "The memory that the scheduler sets aside for each executor."),
    ("labels", "array", "Security and privacy labels, which all that follows from it inherits."),
];
