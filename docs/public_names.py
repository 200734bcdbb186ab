"""Tells the site's reader of source code about the names that `unmix` loads on first use."""

from typing import Any

import griffe

import unmix


class PublicNames(griffe.Extension):
    def on_module_members(self, *, mod: griffe.Module, **_: Any) -> None:
        if mod.path == "unmix":
            for name, home in unmix._HOMES.items():
                mod.set_member(name, griffe.Alias(name, f"{home}.{name}"))
