//! The `upright` command.

fn main() -> std::process::ExitCode {
    upright::cli::main(std::env::args_os()).into()
}
