fn main() {
    // A loader may unload its layers, but our thread, exit handler and callbacks outlive it.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
