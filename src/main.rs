fn main() -> std::process::ExitCode {
    flow::main()
}
