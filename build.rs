//! Links the program at a fixed address on Linux. DataFusion has a quarter of a million pointers in its tables,
//! and relocating them at each start takes almost as long as a run with nothing to do.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
