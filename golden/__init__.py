"""Regression tests that name the cause of a change, and pictures of what the agent sees."""

from .checksums import fingerprint
from .comparing import Comparison, compare
from .showing import show
from .verifying import Verdict, record, verify, verify_installation

__all__ = ["Comparison", "Verdict", "compare", "fingerprint", "record", "show", "verify", "verify_installation"]
