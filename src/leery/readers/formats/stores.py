"""Files in an object store. Polars scans them, and obstore lists them, since Polars gives no sizes or versions."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from leery.errors import keep_secret

CLOUDS = {"s3": "aws", "s3a": "aws", "gs": "google", "az": "azure", "abfs": "azure", "abfss": "azure"}
_CREDENTIALS = {
    "aws": re.compile("AWS_(ACCESS_KEY_ID|WEB_IDENTITY_TOKEN_FILE)"),
    "google": re.compile("GOOGLE_(SERVICE_ACCOUNT.*|APPLICATION_CREDENTIALS)"),
    "azure": re.compile("AZURE_(STORAGE_.*(KEY|TOKEN)|CLIENT_SECRET|FEDERATED_TOKEN_FILE)"),
}


class Store:
    """The bucket of a URL. Its `options` are for Polars, obstore and deltalake, which all read the environment too."""

    def __init__(self, url: str) -> None:
        scheme, _, bucket, self.key = f"{url}/".split("/", 3)
        self.root, self.key = f"{scheme}//{bucket}", self.key[:-1]
        self.options = _options(CLOUDS[scheme[:-1]])

    @cached_property
    def client(self) -> Any:
        from obstore.store import from_url

        config: Any = self.options
        return from_url(self.root, config=config, client_options={"allow_http": True}, retry_config={"max_retries": 3})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "client"}

    def files(self, key: str) -> dict[PurePosixPath, "Stored"]:
        """The one with this key, or else all those below it."""
        with _as_os_error():
            found = []
            with suppress(FileNotFoundError):
                found = [self.client.head(key)] if key and not key.endswith("/") else []
            found = found or self.client.list(key or None).collect()
        return {
            PurePosixPath(each["path"]): Stored(
                self, each["path"], each["size"], each["last_modified"].timestamp(), each["e_tag"]
            )
            for each in found
            if each["size"]  # some tools mark a folder with an empty file
        }


@dataclass(frozen=True)
class Stored:
    """One version of a file in a store."""

    store: Store
    key: str
    size: int
    written: float
    tag: str

    def __str__(self) -> str:
        return f"{self.store.root}/{self.key}"

    def open(self, mode: str, buffering: int) -> io.BufferedReader:
        return io.BufferedReader(_Ranges(self), buffering)


class _Ranges(io.RawIOBase):
    """A stored file, of which only what is read is fetched. It is an error if it changes meanwhile."""

    def __init__(self, file: Stored) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        file, start = self._file, self._at
        if (stop := min(start + len(buffer), file.size)) <= start:
            return 0
        with _as_os_error():
            data = file.store.client.get(file.key, options={"range": (start, stop), "if_match": file.tag}).bytes()
        memoryview(buffer)[: stop - start], self._at = memoryview(data), stop
        return stop - start


def scanning(url: str | Path | bytes, store: Store | None) -> dict[str, Any]:
    """The keywords with which Polars reads one file, on disk or in a store."""
    return {"source": url, "storage_options": store and store.options, "credential_provider": None}


def may_ask_for_a_role() -> bool:
    """Without credentials, the libraries would ask the cloud's metadata address for some. Users must allow that."""
    return os.environ.get("LEERY_INSTANCE_ROLE") == "1"


def _options(cloud: str) -> dict[str, str]:
    options = {}
    if cloud == "aws" and not (os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")):
        options["aws_region"] = "us-east-1"
    given = (name for name, value in os.environ.items() if value)
    if any(map(_CREDENTIALS[cloud].fullmatch, given)):
        return options
    if cloud == "aws" and (profile := _aws_profile()):
        return options | profile
    return options if may_ask_for_a_role() else options | {f"{cloud}_skip_signature": "true"}


def _aws_profile() -> dict[str, str]:
    """What ~/.aws holds, if AWS's own library is there to read it."""
    if find_spec("botocore") is None:
        return {}
    from botocore.session import Session

    with _as_os_error():
        session = Session()
        for provider in ("container-role", "iam-role"):
            session.get_component("credential_provider").remove(provider)
        if (found := session.get_credentials()) is None:
            return {}
        keys = found.get_frozen_credentials()[:3]
    for key in filter(None, keys):
        keep_secret(key)
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token", "aws_region")
    values = (*keys, session.get_config_variable("region"))
    return {name: value for name, value in zip(names, values, strict=True) if value}


@contextmanager
def _as_os_error() -> Iterator[None]:
    """The errors of obstore and botocore have no other base in common."""
    try:
        yield
    except Exception as error:
        raise OSError(str(error).partition("\n\nDebug source")[0]) from None
