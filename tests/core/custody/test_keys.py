import hashlib
import os
import subprocess

import pytest

from roomtrace import RoomtraceError, verify
from roomtrace.custody import check_key, export, generate_key


def test_the_command_makes_a_key_that_openssl_reads_and_never_replaces_one(cli, need, tmp_path):
    key = tmp_path / "keys" / "lab.pem"
    output = cli("key", key).stdout
    der = subprocess.check_output([need("openssl"), "pkey", "-in", key, "-pubout", "-outform", "DER"])
    assert f"Fingerprint: {hashlib.sha256(der).hexdigest()}" in output
    assert os.name == "nt" or key.stat().st_mode & 0o777 == 0o600
    assert "never overwritten" in cli("key", key, status=2).stderr


def test_a_key_from_openssl_signs_and_one_of_another_kind_is_refused(case, need, tmp_path):
    for algorithm in "ed25519", "ed448":
        subprocess.run([need("openssl"), "genpkey", "-algorithm", algorithm, "-out", tmp_path / algorithm], check=True)
    subprocess.run(["openssl", "pkey", "-in", "ed25519", "-pubout", "-out", "public"], cwd=tmp_path, check=True)
    export(case, "csv", key=tmp_path / "ed25519")
    assert verify(case, public_keys=[tmp_path / "public"])
    for name, cause in ("ed448", "not an Ed25519 key"), ("public", "not a private key"), ("none", "Cannot read"):
        with pytest.raises(RoomtraceError, match=cause):
            check_key(tmp_path / name)
    with pytest.raises(RoomtraceError, match="not an Ed25519 public key"):
        verify(case, public_keys=[tmp_path / "ed25519"])


def test_a_passphrase_encrypts_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOMTRACE_KEY_PASSPHRASE", "sésame")
    generate_key(tmp_path / "lab.pem")
    check_key(tmp_path / "lab.pem")
    for wrong_passphrase in "sesame", "":
        monkeypatch.setenv("ROOMTRACE_KEY_PASSPHRASE", wrong_passphrase)
        with pytest.raises(RoomtraceError, match="is encrypted"):
            check_key(tmp_path / "lab.pem")
