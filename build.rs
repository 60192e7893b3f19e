use std::env;

fn main() {
    // They are compiled into the binary.
    println!("cargo::rerun-if-changed=playbooks");
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=src/view/web/page");

    // The tests start flow thousands of times, and a binary with a fixed address starts sooner,
    // since it has next to nothing to relocate. Only their profile has debug assertions.
    let target = env::var("TARGET").unwrap_or_default();
    if env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some() && target.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
