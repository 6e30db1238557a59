"""A detached Ed25519 signature on every file of a folder, as `ssh-keygen -Y` reads them."""

import base64
import hashlib
import json
import textwrap
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from genbound import __version__
from genbound.core.errors import CheckFailed, InputError, refusing, require
from genbound.results.folder import SIGNATURE_FILE, SIGNED_FILE
from genbound.store.archive import digest
from genbound.store.atomic import is_litter, write_file
from genbound.tables.wording import quoted

_NAMESPACE = b"genbound"
"""It keeps a signature on a result from being one on anything else, such as a commit."""
_MAGIC, _KIND, _SIGNATURE_BYTES = b"SSHSIG", b"ssh-ed25519", 64
_BEGIN, _END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_NEW_KEY = "make one with: ssh-keygen -t ed25519"
_UNREADABLE = ValueError, UnsupportedAlgorithm


def private_key(path: Path, passphrase: Callable[[], str]) -> Ed25519PrivateKey:
    if (content := path.read_bytes()).lstrip().startswith((b"ssh-", b"ecdsa-", b"sk-")):
        raise InputError(f"{path} is a public key; sign with the private one, which has no .pub")
    with refusing(f"{path} is no OpenSSH private key that can sign", _NEW_KEY, *_UNREADABLE):
        try:
            key = serialization.load_ssh_private_key(content, None)
        except TypeError:
            require("bcrypt", "a key with a passphrase")
            problem = f"that is not the passphrase of {path}"
            with refusing(problem, "try again", TypeError, ValueError):
                key = serialization.load_ssh_private_key(content, passphrase().encode())
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is no Ed25519 key; {_NEW_KEY}")
    return key


def sign(folder: Path, key: Ed25519PrivateKey, checked: Sequence[str]) -> dict[str, Any]:
    """What was signed. `checked` says what the signer's own check of the folder found."""
    signed = {
        "date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "genbound_version": __version__,
        "key": _fingerprint(key.public_key()),
        "checked": list(checked),
        "files": _hashes(folder),
    }
    content = f"{json.dumps(signed, indent=2)}\n".encode()
    encoded = base64.b64encode(_head(key.public_key()) + key.sign(_message(content))).decode()
    write_file(folder / SIGNED_FILE, content)
    lines = _BEGIN, *textwrap.wrap(encoded, 70), _END, ""
    write_file(folder / SIGNATURE_FILE, "\n".join(lines).encode())
    return signed


def check_signature(folder: Path, public_key: Path) -> dict[str, Any]:
    """What was signed. Raises `CheckFailed` unless this key signed just the files that are here."""
    remedy = "give the signer's file that ends in .pub"
    with refusing(f"{public_key} is no OpenSSH public key", remedy, *_UNREADABLE):
        key = serialization.load_ssh_public_key(public_key.read_text("utf-8-sig").strip().encode())
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}; name one that genbound wrote")
    for name in (SIGNATURE_FILE, SIGNED_FILE):
        if not (folder / name).is_file():
            raise CheckFailed(f"{folder} is not signed, as it holds no {name}")
    content, armour = ((folder / name).read_bytes() for name in (SIGNED_FILE, SIGNATURE_FILE))
    try:
        text = "".join(armour.decode().strip().removeprefix(_BEGIN).removesuffix(_END).split())
        blob = base64.b64decode(text, validate=True)
        if not isinstance(key, Ed25519PublicKey) or blob[:-_SIGNATURE_BYTES] != _head(key):
            raise CheckFailed(f"the signature is not that of the key {public_key}")
        key.verify(blob[-_SIGNATURE_BYTES:], _message(content))
    except (InvalidSignature, ValueError):
        raise CheckFailed(f"{SIGNED_FILE} or its signature was edited") from None
    signed, found = json.loads(content), _hashes(folder)
    for name in sorted({*found, *(given := signed["files"])}):
        if found.get(name) != given.get(name):
            how = "added" if name not in given else "edited" if name in found else "removed"
            raise CheckFailed(f"{quoted(name)} was {how} after the folder was signed")
    return signed


def _hashes(folder: Path) -> dict[str, str]:
    files = (
        path for path in sorted(folder.rglob("*")) if path.is_file() and not is_litter(path.name)
    )
    found = {path.relative_to(folder).as_posix(): digest(path.read_bytes()) for path in files}
    return {name: one for name, one in found.items() if name not in (SIGNED_FILE, SIGNATURE_FILE)}


def _strings(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4) + part for part in parts)


def _message(content: bytes) -> bytes:
    return _MAGIC + _strings(_NAMESPACE, b"", b"sha512", hashlib.sha512(content).digest())


def _head(key: Ed25519PublicKey) -> bytes:
    """All of OpenSSH's PROTOCOL.sshsig but the signature itself."""
    signer = _strings(_KIND, key.public_bytes_raw())
    unsigned = _strings(_KIND, bytes(_SIGNATURE_BYTES))
    whole = _MAGIC + (1).to_bytes(4) + _strings(signer, _NAMESPACE, b"", b"sha512", unsigned)
    return whole[:-_SIGNATURE_BYTES]


def _fingerprint(key: Ed25519PublicKey) -> str:
    """As `ssh-keygen -l` shows it."""
    hashed = hashlib.sha256(_strings(_KIND, key.public_bytes_raw())).digest()
    return "SHA256:" + base64.b64encode(hashed).decode().rstrip("=")
