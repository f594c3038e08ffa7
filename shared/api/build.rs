//! Builds the settings page, so that every build of the API includes it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The page's source files, relative to `web/`.
const SOURCES: [&str; 5] = ["index.html", "package-lock.json", "src", "tsconfig.json", "vite.config.ts"];

fn main() {
    println!("cargo::rerun-if-env-changed=TASKHOOK_PAGE");
    let page = match env::var_os("TASKHOOK_PAGE") {
        Some(built) => {
            println!("cargo::rerun-if-changed={}", built.display());
            PathBuf::from(built)
        }
        None => build_page(&Path::new(&env::var("CARGO_MANIFEST_DIR").expect("cargo sets it")).join("../../web")),
    };
    assert!(page.join("index.html").is_file(), "there is no built settings page in {}", page.display());
    println!("cargo::rustc-env=PAGE_DIRECTORY={}", page.display());
}

fn build_page(web: &Path) -> PathBuf {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", web.join(source).display());
    }
    let modified = |file| web.join(file).metadata().and_then(|metadata| metadata.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        run_npm(web, &["ci", "--include=dev"]);
    }
    let page = env::var("OUT_DIR").expect("cargo sets it") + "/page";
    run_npm(web, &["run", "build", "--", "--outDir", &page, "--emptyOutDir"]);
    page.into()
}

fn run_npm(directory: &Path, arguments: &[&str]) {
    let status = Command::new("npm").args(arguments).current_dir(directory).status();
    let status = status.expect("npm is not on the PATH: install Node.js 26 or later, which builds the settings page");
    assert!(status.success(), "`npm {}` failed in web/", arguments.join(" "));
}
