import shutil

import pytest

from roomtrace import Case, Report


def test_match_prints_leads_and_records_who_ran_it(cli, evidence, colour_index, tmp_path):
    arguments = (
        "match",
        str(evidence),
        "--index",
        str(colour_index),
        "--out",
        "out",
        "--case",
        "17/4",
        "--examiner",
        "É",
    )
    process = cli(*arguments, cwd=tmp_path)
    assert "h02 Hotel 2" in next(line for line in process.stdout.splitlines() if "DCIM/h02.jpg" in line)
    assert "Files: 7 (5 room, 0 not a room, 1 skipped, 1 failed)." in process.stdout
    assert "7/7" in process.stderr
    header = Report(tmp_path / "out").head
    assert (header.case, header.run.command) == (Case("17/4", "É"), ("roomtrace", *arguments))
    assert "never overwritten" in cli(*arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere --index index --out out", "does not exist"),
        ("evidence --index nowhere --out out", "There is no index at"),
        ("index --index evidence --out out", "There is no index at"),
        ("evidence --index index --out evidence/out", "evidence, which is only read"),
        ("evidence --index index --out index/manifest.json", "is a file"),
        ("evidence --index index --out index/manifest.json/out", "Cannot write to"),
        ("evidence --index index --out out --method paper", "was built with the colour method"),
        ("evidence --method color --out out", "Choose from colour, paper, scene"),
        ("evidence --method paper --set colors=3 --out out", "Its options: colours"),
        ("evidence --index index --out out --region 1,2,3", "such as 120,80,400,300"),
        ("evidence --index index --out out --near 95,0", "such as 48.8584,2.2945"),
        ("evidence --index index --out out --chain chain_a", "Did you mean 'chain a'?"),
        ("evidence --index index --out out --near 0,0", "No hotel of the index meets"),
        ("evidence --index index --out out --masks evidence", "holds no mask"),
        ("evidence --method colour --out out --together", "give --index too"),
    ],
)
def test_an_invalid_argument_gets_a_message_and_writes_nothing(
    cli, evidence, colour_index, tmp_path, arguments, message
):
    shutil.copytree(evidence, tmp_path / "evidence")
    shutil.copytree(colour_index, tmp_path / "index")
    before = sorted(tmp_path.rglob("*"))
    assert message in cli("match", *arguments.split(), cwd=tmp_path, status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before
