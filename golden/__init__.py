"""Regression tests that name the cause of a change, and pictures of what the agent sees."""

from .._tracing.hashing import fingerprint
from ..diagnostics.comparing import Comparison, compare
from ..diagnostics.showing import show
from .recording import record
from .verifying import Verdict, verify, verify_installation

__all__ = ["Comparison", "Verdict", "compare", "fingerprint", "record", "show", "verify", "verify_installation"]
