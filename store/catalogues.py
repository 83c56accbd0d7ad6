"""The shipped catalogue that a condition's runs were made with."""

import json
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Self

from pydantic import BaseModel

from pairbench.governance.tools import Catalogue, ToolInfo, parse_catalogue
from pairbench.records.benchmark import content_digest, digest

_parsed = lru_cache(maxsize=32)(parse_catalogue)
_content_digest = lru_cache(maxsize=32)(content_digest)


class StoredCatalogue(BaseModel):
    """`text` is that of the shipped catalogue called `name`. A benchmark that ships none has neither.

    `defaults` are keys that each tool has unless its entry gives them, be it shipped, the user's or missing.
    Without `checks_names`, the entries are not held against the tools' arguments. With
    `decides_missing_tools`, a call of a tool that does not exist is put to the policy, as that of an unlisted tool.
    """

    name: str | None = None
    text: str = "{}"
    defaults: dict[str, Any] = {}
    checks_names: bool = True
    decides_missing_tools: bool = False

    @classmethod
    def today(cls, name: str | None) -> Self:
        return cls(name=name, text=_shipped_text(name)) if name else cls()

    @property
    def digest(self) -> str:
        """Comments and layout do not count."""
        content = _content_digest(self.text, "the stored catalogue")
        return digest(json.dumps([self.name, content, self.defaults, self.checks_names]))

    @property
    def is_todays(self) -> bool:
        return self.digest == self.today(self.name).digest

    @property
    def entries(self) -> Catalogue:
        return _parsed(self.text, "the stored catalogue")

    def with_defaults(self, info: ToolInfo) -> ToolInfo:
        return ToolInfo(**self.defaults | info.model_dump(exclude_unset=True)) if self.defaults else info


@cache
def _shipped_text(name: str) -> str:
    return (files("pairbench.adapters") / name / "tools.yaml").read_text("utf-8")
