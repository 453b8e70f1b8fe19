//! The documented limits. Each is refused with a message that names it.

/// The values of one tuple, and one line of input.
pub const TUPLE_BYTES: usize = 16 << 20;
/// [`TUPLE_BYTES`] with room for tags and lengths, so that the longest line fits in a tuple.
pub const ENCODED_TUPLE_BYTES: usize = TUPLE_BYTES + 1024;
/// Lists and maps inside one another.
pub const NESTING: usize = 64;
/// A topology file, before and after its aliases are expanded.
pub const TOPOLOGY_FILE_BYTES: usize = 4 << 20;
/// One upload.
pub const UPLOAD_BYTES: u64 = 1 << 30;
/// Tasks in a topology.
pub const TASKS: u32 = 100_000;
/// Components in a topology.
pub const COMPONENTS: usize = 2_000;
/// Streams that one component declares.
pub const STREAMS: usize = 1_024;
/// Pairs of a sending and a receiving task, for each worker.
pub const CHANNELS_PER_WORKER: u64 = 4_000_000;
/// Tuple trees pending in one spout task.
pub const PENDING: u32 = 1_000_000;
/// The positions that one spout task saves, and that all of a topology's do, as JSON.
pub const POSITION_BYTES: usize = 16 << 10;
pub const POSITION_BYTES_IN_ALL: usize = 512 << 10;
/// Groups that keys hash onto, and so the most tasks that a fields grouping can use.
pub const KEY_GROUPS: u32 = 1 << 15;
/// Characters in the name of a topology, component or stream.
pub const NAME_CHARS: usize = 100;
/// Any timeout, period or wait, so that adding it to a clock cannot overflow.
pub const DURATION: std::time::Duration = std::time::Duration::from_secs(366 * 24 * 3600);
/// The tuples that wait in one task to be put in time order.
pub const ORDERED_BYTES: usize = 256 << 20;
/// The partitions that one task follows the time of.
pub const TIME_PARTITIONS: usize = 100_000;
/// A sink task's output that waits for a commit, before the spouts pause.
pub const UNCOMMITTED_BYTES: usize = 64 << 20;
/// The positions that one task puts in a checkpoint, as JSON.
pub const CHECKPOINT_POSITION_BYTES: usize = 1 << 20;
/// The arguments of one call of a function.
pub const ARGS_BYTES: usize = 1 << 20;
/// The arguments that wait in a nimbus, and the results that wait in a spout's task or for a link.
pub const CALL_BYTES_IN_ALL: usize = 64 << 20;
/// A function's timeout, and its queue.
pub const CALL_TIME: std::time::Duration = std::time::Duration::from_secs(600);
pub const CALL_QUEUE: u32 = 10_000;
/// The loggers of one topology that have been given a level.
pub const LOGGERS: usize = 100;
/// The files and folders in a topology's resources.
pub const RESOURCE_FILES: usize = 100_000;
/// One message from a shell component's process: the largest tuple, with room for JSON's escapes.
pub const SHELL_MESSAGE_BYTES: usize = 4 * TUPLE_BYTES;
/// The tuples of one shell task that are not yet acked or failed.
pub const SHELL_PENDING: usize = 250_000;
/// The metrics that one task, and one worker, keeps.
pub const METRICS: usize = 100;
/// The tasks of a topology that have readings of their own. Past this, its largest components have one a worker.
pub const TASKS_READ_SINGLY: u32 = 1_000;
/// The same in all of a cluster's topologies, and in each one that is submitted past that.
pub const TASKS_READ_SINGLY_IN_ALL: u32 = 5_000;
pub const TASKS_READ_SINGLY_IN_A_CROWD: u32 = 50;
/// One worker's readings, and the samples in one of its answers.
pub const READINGS_BYTES: usize = 4 << 20;
/// The readings, and the components' own metrics in them, that nimbus keeps for one topology.
pub const READINGS_KEPT: usize = 10_000;
pub const METRICS_KEPT: usize = 5_000;
/// The samples a second of one tap.
pub const TAP_RATE: f64 = 100.0;
/// The different labels in one topology.
pub const LABELS: usize = 100;
/// Its components that publish, subscribe, discover, refine or downgrade.
pub const SHARING_COMPONENTS: usize = 100;
/// One Turtle file, and the answer to one SPARQL query.
pub const CATALOGUE_TEXT_BYTES: usize = 32 << 20;
/// One SPARQL query.
pub const SPARQL_BYTES: usize = 1 << 20;
/// The sources that one `discover` spout runs.
pub const DISCOVERED_SOURCES: usize = 1000;
