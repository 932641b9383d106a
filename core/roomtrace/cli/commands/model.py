"""`roomtrace model fetch`."""

import typer

from roomtrace.cli.options import MethodOption, ModelOption, SetOption, parse_method_options

EXAMPLE = "Example: roomtrace model fetch"


def register_commands(app: typer.Typer) -> None:
    group = typer.Typer(help="Get the model that a method needs.", epilog=EXAMPLE, no_args_is_help=True)
    group.command("fetch", epilog=EXAMPLE)(fetch_model)
    app.add_typer(group, name="model")


def fetch_model(method: MethodOption = None, assignments: SetOption = None, model: ModelOption = None) -> None:
    """Download and verify a method's model, for `match` without an index."""
    from roomtrace.method_spec import MethodSpec
    from roomtrace.utils.files import compute_sha256

    method_spec = MethodSpec.resolve_method(method, parse_method_options(assignments), model, download=True)
    for path in method_spec.files.values():
        print(f"{compute_sha256(path)}  {path}")
