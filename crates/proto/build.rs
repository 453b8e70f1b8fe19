//! Compiles the protos with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = "../../proto";
    println!("cargo::rerun-if-changed={root}");
    let files =
        ["status", "readings", "nimbus", "supervision", "control", "link", "drpc", "sharing", "sources"]
            .map(|name| format!("pampero/v1/{name}.proto"));
    let shown_as_json =
        ["SharedStream", "StreamReader", "Clearance", "Source", "EditRequest", "EditResponse", "Candidate"];
    let serde = "#[derive(serde::Serialize, serde::Deserialize)]";
    shown_as_json
        .iter()
        .fold(tonic_prost_build::configure(), |it, name| {
            it.type_attribute(format!(".pampero.v1.{name}"), serde)
        })
        .btree_map(".")
        .skip_debug([".pampero.v1.Credentials"])
        .compile_fds(protox::compile(files, [root])?)?;
    Ok(())
}
