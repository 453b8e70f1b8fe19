//! `pampero supervisor`, for service managers.

fn main() -> std::process::ExitCode {
    pampero_cli::main(Some("supervisor"))
}
