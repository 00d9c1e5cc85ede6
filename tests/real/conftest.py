"""These tests use the fixtures and the helpers of tests/e2e."""

import sys
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in (".", "e2e")]

from e2e.conftest import authority, box, cordon, daemon, plain, pytest_configure, pytest_runtest_setup, resolver, serve

__all__ = ["authority", "box", "cordon", "daemon", "plain", "pytest_configure", "pytest_runtest_setup", "resolver", "serve"]
