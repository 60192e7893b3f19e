fn main() {
    // They are compiled into the binary.
    println!("cargo::rerun-if-changed=playbooks");
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=src/view/web/page");
}
