//! Compiles the protos with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = "../../proto";
    println!("cargo::rerun-if-changed={root}");
    let files = ["status", "readings", "nimbus", "supervision", "control", "link", "drpc"]
        .map(|name| format!("pampero/v1/{name}.proto"));
    tonic_prost_build::configure()
        .btree_map(".")
        .skip_debug([".pampero.v1.Credentials"])
        .compile_fds(protox::compile(files, [root])?)?;
    Ok(())
}
