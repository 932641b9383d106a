"""Behaviour that every command has, a plugin's too: the logging options, and refusal of a repeated option."""

from collections import Counter
from typing import Any, override

import typer
from typer.core import TyperCommand, TyperOption

from roomtrace.cli.logging_setup import LogFileOption, VerboseOption
from roomtrace.errors import RoomtraceError


class StrictCommand(TyperCommand):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        own_flags = {flag for parameter in self.params for flag in parameter.opts}
        self.params += [option for option in _LOGGING_OPTIONS if own_flags.isdisjoint(option.opts)]

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser keeps only the last value of a repeated option, and would silently drop the others."""
        _, _, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(occurrences).items():
            if (
                count > 1
                and isinstance(option, TyperOption)
                and not (option.multiple or option.is_flag or option.count)
            ):
                raise RoomtraceError(f"{option.opts[0]} was given {count} times; expected it once.")
        return super().parse_args(ctx, args)


def apply_command_class(app: typer.Typer) -> None:
    """Make a `StrictCommand` of each command under `app` that has no class of its own."""
    for command in app.registered_commands:
        if command.cls in (None, TyperCommand):
            command.cls = StrictCommand
    for group in app.registered_groups:
        if group.typer_instance:
            apply_command_class(group.typer_instance)


def _build_logging_options() -> list[Any]:
    """Typer builds option objects only from a function's signature."""

    def declare_options(verbose: VerboseOption = False, log_file: LogFileOption = None) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(declare_options)
    return list(typer.main.get_command(app).params)


_LOGGING_OPTIONS = _build_logging_options()
