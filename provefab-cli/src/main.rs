//! The `provefab` binary.

fn main() -> std::process::ExitCode {
    provefab_cli::main()
}
