"""Runs Taskhook locally, on an AWS emulator or on PostgreSQL, and builds the release archive."""

import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - an unsupported interpreter executes this module first
    sys.exit(f"Python 3.11 or later is required, but python3 is {sys.version.split()[0]}.")

ROOT = Path(__file__).resolve().parent.parent


class LocalStackError(Exception):
    """An expected failure, which the CLI reports as a message without a traceback."""
