"""Keeping the libraries that fetch and run networks from reporting on their use."""

import os

RUNTIME_VARIABLE, HUB_VARIABLE = "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"


def opt_out(variable: str) -> None:
    """Turn a library's telemetry off, unless the user has chosen. Call it before the import."""
    os.environ.setdefault(variable, "1")
