"""A command's help, with the everyday options first and the others under their groups' headings."""

from typing import Any

from typer.core import TyperCommand

EVERYDAY = ("--column", "--all-columns", "--errors", "--by", "--report", "--plot", "--rows", "--seed")


class GroupedHelp(TyperCommand):
    """Typer groups options only in its boxed help, which reads brackets as markup."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Everyday options": []}
        for parameter in self.get_params(ctx):
            if (record := parameter.get_help_record(ctx)) is None:
                continue
            if parameter.param_type_name == "argument":
                heading = "Arguments"
            elif parameter.opts[0] in EVERYDAY:
                heading = "Everyday options"
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Other options"
            sections.setdefault(heading, []).append(record)
        for heading in sorted(sections, key=lambda heading: heading == "Other options"):
            if sections[heading]:
                with formatter.section(heading):
                    formatter.write_dl(sections[heading])
