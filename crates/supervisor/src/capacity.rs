use pampero_topology::Resources;

/// The cores and memory that this process may use. What cannot be told has no limit.
pub fn capacity() -> Resources {
    let cores = std::thread::available_parallelism().ok().map(|cores| cores.get() as u64 * 1000);
    Resources {
        millicores: cores.unwrap_or(Resources::MOST.millicores),
        memory_mib: memory_bytes().map_or(Resources::MOST.memory_mib, |bytes| bytes >> 20),
    }
}

/// The host's, or the limit of the container or any control group above this process.
fn memory_bytes() -> Option<u64> {
    let read = |path: &std::path::Path| std::fs::read_to_string(path).ok();
    let installed = read("/proc/meminfo".as_ref())?;
    let kib: u64 = installed.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    let groups = read("/proc/self/cgroup".as_ref()).unwrap_or_default();
    let group =
        std::path::Path::new(groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default());
    let files = group
        .ancestors()
        .map(|group| group.join("memory.max"))
        .chain(["memory/memory.limit_in_bytes".into()]);
    let limits = files
        .filter_map(|file| read(&std::path::Path::new("/sys/fs/cgroup").join(file))?.trim().parse().ok());
    limits.chain([kib << 10]).min()
}
