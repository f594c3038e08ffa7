//! The catalog embeds whole directories, and only a build script can make cargo rebuild when a file is added to one.

fn main() {
    println!("cargo::rerun-if-changed=../../events");
}
