"""The original τ-bench's domains, each loaded once."""

import hashlib
import importlib.util
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pairbench.adapters.imports import contained_import
from pairbench.governance import InputError
from pairbench.inputs.watched_files import WatchedFile

SUITES = ("airline", "retail")
PROJECT = "https://github.com/sierra-research/tau-bench"
COMMIT = "59a200c"

_COMMIT_DIGEST = "55af0ff1f682"
_FILES = ("envs/**/*.py", "envs/**/*.json", "envs/**/*.md")


def upstream(name: str) -> ModuleType:
    _folder()
    return contained_import(f"tau_bench.{name}")


@cache
def installed_version() -> str:
    """The verified commit, or a digest of tasks, tools and data that differ from it."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _FILES for path in _folder().glob(pattern)):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    found = digest.hexdigest()[:12]
    return COMMIT if found == _COMMIT_DIGEST else f"unverified-{found}"


@cache
def watched_package() -> WatchedFile:
    return WatchedFile.of_package("tau_bench", _FILES)


@cache
def load_domain(suite: str) -> Any:
    """An environment to copy from. With any user strategy but `human`, building one calls a model."""
    return upstream("envs").get_env(
        suite, user_strategy="human", user_model="", task_split="test", task_index=0
    )


def _folder() -> Path:
    spec = importlib.util.find_spec("tau_bench")
    if spec is None or spec.origin is None:
        raise InputError(
            f"the `tau_bench` package cannot be imported. It is not on PyPI: it lives at {PROJECT}, "
            f"and commit {COMMIT} is the one verified with pairbench"
        )
    return Path(spec.origin).parent
