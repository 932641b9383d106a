"""`roomtrace key`."""

from pathlib import Path
from typing import Annotated

import typer

from roomtrace.cli.console import print_stderr


def register_commands(app: typer.Typer) -> None:
    app.command("key", epilog="Example: roomtrace key lab.pem")(run_key)


def run_key(file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file for the private key.")]) -> None:
    """Make an Ed25519 key that signs custody logs. With ROOMTRACE_KEY_PASSPHRASE set, it is encrypted."""
    from roomtrace.custody.keys import generate_key
    from roomtrace.custody.user_config import get_settings_path

    public_path, fingerprint = generate_key(file)
    print(f"Private key, to keep secret: {file}")
    print(f"Public key, for those who verify: {public_path}")
    print(f"Fingerprint: {fingerprint}")
    print_stderr(f"Sign with --key, or always, by this line in {get_settings_path()}:\nkey = '{file.resolve()}'")
