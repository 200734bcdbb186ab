"""Kernels, one file each, named as users name them. `interface` says what one must supply."""

import dataclasses
import importlib
import pkgutil
from typing import Any

from unmix.families.interface import KERNELS, Kernel

_HELPERS = {"interface", "categorical"}  # columns of categories are never named by their kernel


def kernel_names() -> list[str]:
    return sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(__path__) if m.name not in _HELPERS)


def kernel_named(name: str, **options: Any) -> Kernel:
    """The built-in kernel of this name, or one that the user's program has defined."""
    name = name if name in KERNELS else name.lower().replace("_", "-")
    if name in kernel_names():
        importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    if name not in KERNELS:
        raise ValueError(f"There is no kernel called {name!r}. Use one of: {', '.join(kernel_names())}.")
    accepted = {field.name for field in dataclasses.fields(KERNELS[name])}
    if unknown := sorted(options.keys() - accepted):
        raise ValueError(f"{unknown[0]} has no meaning for the {name} kernel. Leave it out.")
    return KERNELS[name].with_options(**options)
