import re
import shutil
from pathlib import Path

import pytest
import typer

from roomtrace import hookspecs
from roomtrace.cli import build_app

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MANUAL = "\n".join(PAGES.values())


def iter_commands(command, words=()):
    yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from iter_commands(child, (*words, name))


COMMANDS = dict(iter_commands(typer.main.get_command(build_app())))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_is_in_the_manual_with_its_options(name):
    command = COMMANDS[name]
    assert f"roomtrace {name}".strip() in command.epilog
    assert name in MANUAL
    options = {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
    assert {option for option in options - {"--version"} if option not in MANUAL} == set()


def test_every_hook_is_in_the_manual():
    hooks = [name for name in vars(hookspecs) if name.startswith("roomtrace_")]
    assert "roomtrace_decode" in hooks
    assert [hook for hook in hooks if hook not in PAGES[ROOT / "docs" / "plugins.md"]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = (page.parent / target).resolve() if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", PAGES[file], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_opens_with_two_commands_and_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert readme.split("```")[1].split() == ["python", "run.py", "demo", "python", "run.py", "test"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_python_examples_run(gallery, evidence, model, tmp_path, monkeypatch, capsys):
    for hotel in "h01", "h02", "h03":
        shutil.copytree(gallery / hotel, tmp_path / "gallery" / hotel)
    shutil.copy(gallery.parent / "hotels.csv", tmp_path)
    (tmp_path / "evidence").mkdir()
    shutil.copy(evidence / "DCIM" / "h02.jpg", tmp_path / "evidence")
    shutil.copytree(gallery / "h03", tmp_path / "second-device")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs" / "python.md"], re.DOTALL)), {})
    case, picture = map(str.split, capsys.readouterr().out.splitlines())
    assert (case[0], case[2], picture[1]) == ("h02.jpg", "h02", "h02")
