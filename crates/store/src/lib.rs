//! What a cluster keeps: its records in a key-value [`Store`], and uploads on disk.

mod kv;
mod memory;
mod records;
mod state;
mod uploads;

pub use kv::{Condition, Entry, Lease, Revision, Store, StoreError, Update, Write};
pub use memory::MemoryStore;
pub use records::{Assignment, LeaderRecord, Phase, Placed, Stored, SupervisorRecord, TopologyRecord};
pub use state::{ClusterState, Leadership, Mirror};
pub use uploads::{NewUpload, SealedUpload, Uploads};
