"""Ed25519 keys in PEM files, as `openssl genpkey -algorithm ed25519` also writes them."""

import hashlib
import os
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from roomtrace.errors import RoomtraceError
from roomtrace.utils.files import extend_path

PASSPHRASE_VARIABLE = "ROOMTRACE_KEY_PASSPHRASE"
MAX_KEY_FILE_BYTES = 1 << 16


def generate_key(path: Path) -> tuple[Path, str]:
    """Write a private key to `path`, encrypted if a passphrase is set. Return the public key's path and fingerprint."""
    public_path = path.with_name(f"{path.stem}.public.pem")
    for key_path in path, public_path:
        if key_path.exists():
            raise RoomtraceError(f"{key_path} exists, and a key is never overwritten. Choose another name.")
    key, passphrase = Ed25519PrivateKey.generate(), _get_passphrase()
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))
        public_path.write_bytes(encode_public_key(key.public_key()))
    except OSError as error:
        cause = f"{path.parent} is a file" if path.parent.is_file() else error.strerror
        raise RoomtraceError(f"Cannot write the key {path}: {cause}. Choose another path.") from error
    return public_path, compute_fingerprint(key.public_key())


def check_key(key: Path | None) -> None:
    """Raise `RoomtraceError` now, and not at the end of a long run, if the private `key` could not sign."""
    if key:
        load_private_key(key)


def load_private_key(path: Path) -> Ed25519PrivateKey:
    data = _read_key_file(path)
    is_encrypted = b"ENCRYPTED" in data
    try:
        key = serialization.load_pem_private_key(data, _get_passphrase() if is_encrypted else None)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        if is_encrypted:
            raise RoomtraceError(f"key={path} is encrypted. Put its passphrase in {PASSPHRASE_VARIABLE}.") from error
        raise RoomtraceError(f"key={path} is not a private key in PEM form. `roomtrace key FILE` makes one.") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise RoomtraceError(f"key={path} is not an Ed25519 key. `roomtrace key FILE` makes one.")
    return key


def load_public_key(path: Path) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(_read_key_file(path))
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise RoomtraceError(f"{path} is not an Ed25519 public key in PEM form. Ask the signer for their .public.pem.")
    return key


def encode_public_key(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def compute_fingerprint(key: Ed25519PublicKey) -> str:
    """Return what `openssl pkey -pubin -in FILE -outform DER | sha256sum` prints."""
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def verify_signature(key: Ed25519PublicKey, signature: bytes, data: bytes) -> bool:
    try:
        key.verify(signature, data)
    except InvalidSignature:
        return False
    return True


def _get_passphrase() -> bytes | None:
    return os.environ.get(PASSPHRASE_VARIABLE, "").encode() or None


def _read_key_file(path: Path) -> bytes:
    try:
        with extend_path(Path(path)).open("rb") as file:
            return file.read(MAX_KEY_FILE_BYTES)
    except OSError as error:
        raise RoomtraceError(f"Cannot read the key {path}: {error.strerror}.") from error
