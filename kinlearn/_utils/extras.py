"""Optional dependencies."""

from importlib.util import find_spec

_PACKAGES = {
    "torch": ("torch", "skorch", "safetensors"),
    "plot": ("matplotlib",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(package) for package in _PACKAGES[extra])


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise ImportError(
            f"{feature} needs kinlearn's extra {extra!r} ({', '.join(_PACKAGES[extra])}). "
            f'Run pip install ".[{extra}]" in a clone of kinlearn.'
        )
