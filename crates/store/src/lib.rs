//! What a cluster keeps: its records in a key-value [`Store`], and uploads on disk.

mod assignment;
mod catalogue;
mod checkpoints;
mod directory;
mod kv;
mod leases;
mod memory;
mod mirror;
mod records;
mod sharing;
mod state;
mod uploads;

pub use assignment::{Assignment, CheckpointOrders, Home, LogSetting, Share, Slot, slot_of};
pub use catalogue::CatalogueLog;
pub use directory::{Directory, Listing};
pub use kv::{Condition, Entry, Lease, Revision, Store, StoreError, Update, Write};
pub use leases::Leadership;
pub use memory::MemoryStore;
pub use mirror::Mirror;
pub use records::{
    Change, Edition, NimbusRecord, Phase, Replacement, Replacing, Resize, Stored, SupervisorRecord,
    TopologyRecord, Version, topology_id, topology_name,
};
pub use sharing::{ANONYMOUS, ArchiveRecord, Clearance, Clearances, Dealings, Offer, Publication, Reader};
pub use state::{ClusterState, leader_address};
pub use uploads::{NewUpload, SealedUpload, Uploads};
