//! `pampero nimbus`, for service managers.

fn main() -> std::process::ExitCode {
    pampero_cli::main(Some("nimbus"))
}
