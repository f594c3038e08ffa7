"""Checks that every Rust and npm dependency comes from its public registry and has an MIT-compatible licence."""

import json
import subprocess
import tomllib

import pytest
from license_expression import Licensing

from local import ROOT

PERMISSIVE_LICENCES = {
    "0BSD",
    "Apache-2.0",
    "BlueOak-1.0.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Zlib",
}
# Allowed only for development dependencies, which are not included in the settings page's bundle.
DEV_ONLY_LICENCES = {"CC-BY-4.0", "MPL-2.0", "Python-2.0"}

CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"
NPM_REGISTRY = "https://registry.npmjs.org/"


@pytest.fixture(scope="module")
def npm_packages():
    packages = json.loads((ROOT / "web/package-lock.json").read_text())["packages"]
    return {path: package for path, package in packages.items() if path}


def test_crates_have_permissive_licences():
    metadata = subprocess.check_output(["cargo", "metadata", "--locked", "--format-version=1"], cwd=ROOT)
    licences = {crate["id"]: crate["license"] for crate in json.loads(metadata)["packages"]}
    assert {
        crate: licence for crate, licence in licences.items() if not is_licence_allowed(licence, PERMISSIVE_LICENCES)
    } == {}


def test_crates_come_from_crates_io():
    crates = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    third_party_crates = [crate for crate in crates if not crate["name"].startswith("taskhook-")]
    assert [
        crate["name"] for crate in third_party_crates if crate.get("source") != CRATES_IO or "checksum" not in crate
    ] == []


def test_server_depends_on_no_aws_crate_except_aws_lc():
    command = ["cargo", "tree", "--locked", "--package=taskhook-server", "--prefix=none"]
    crates = {line.split()[0] for line in subprocess.check_output(command, cwd=ROOT, text=True).splitlines()}
    assert "tokio-postgres" in crates
    assert {crate for crate in crates if "aws" in crate or "lambda" in crate} <= {"aws-lc-rs", "aws-lc-sys"}


def test_npm_packages_have_permissive_licences(npm_packages):
    rejected = {
        path: package.get("license")
        for path, package in npm_packages.items()
        if not is_licence_allowed(
            package.get("license"),
            PERMISSIVE_LICENCES | DEV_ONLY_LICENCES if package.get("dev") else PERMISSIVE_LICENCES,
        )
    }
    assert rejected == {}


def test_npm_packages_come_from_the_npm_registry(npm_packages):
    def is_pinned_to_registry(package):
        return package.get("resolved", NPM_REGISTRY).startswith(NPM_REGISTRY) and "integrity" in package

    assert [path for path, package in npm_packages.items() if not is_pinned_to_registry(package)] == []


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        ("MIT OR GPL-3.0-only", True),
        ("MIT/Apache-2.0", True),
        ("ISC AND (Apache-2.0 OR GPL-2.0-only)", True),
        ("MIT AND GPL-3.0-only", False),
        ("AGPL-3.0-only", False),
        (None, False),
    ],
)
def test_licence_check_evaluates_spdx_expressions(licence, expected):
    assert is_licence_allowed(licence, PERMISSIVE_LICENCES) == expected


def is_licence_allowed(licence, allowed_licences):
    """Returns whether the SPDX expression `licence` can be satisfied using only `allowed_licences`."""
    if not licence:
        return False
    licensing = Licensing()
    # Older crates write OR as a slash.
    expression = licensing.parse(licence.replace("/", " OR "))
    substitutions = {
        symbol: licensing.TRUE if str(symbol) in allowed_licences else licensing.FALSE for symbol in expression.symbols
    }
    return expression.subs(substitutions, simplify=True) == licensing.TRUE
