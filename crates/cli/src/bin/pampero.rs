fn main() -> std::process::ExitCode {
    pampero_cli::main(None)
}
