"""Counts what was read of some logs and what was left, and refuses logs that could only give a misleading figure."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pairbench.adapters.logs.conversation import Conversation
from pairbench.adapters.result_files import file_of
from pairbench.inputs.display import unbroken
from pairbench.inputs.errors import InputError
from pairbench.records.notices import Notice, NoticeKind
from pairbench.records.turns import Speaker

_SHOWN = 5


@dataclass
class Tally:
    """`sizes` has the bytes of each file. `lost` are the files that could not be read to their end."""

    sizes: dict[str, int] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    conversations: int = 0
    calls: int = 0
    doubtful: int = 0
    left_out: int = 0
    unreadable: int = 0
    examples: list[Notice] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)
    unread_labels: Counter[str] = field(default_factory=Counter)

    def opened(self, file: Path) -> None:
        self.sizes[str(file)] = file.stat().st_size if file.is_file() else 0

    def add(self, item: Conversation | Notice) -> None:
        if isinstance(item, Conversation):
            self.conversations += 1
            self.calls += sum(len(turn.calls) for turn in item.turns)
            self.doubtful += sum(turn.speaker is Speaker.OTHER for turn in item.turns)
            self.unknown += item.unknown
            self.unread_labels.update(sorted(item.unread_labels))
        elif item.kind is NoticeKind.UNREADABLE:
            self.unreadable += 1
            self.examples = [*self.examples, item][:_SHOWN]
            if item.subject == file_of(item.subject):
                self.lost.add(item.subject)
        elif item.kind is not NoticeKind.READ:
            self.left_out += 1

    def in_words(self) -> str:
        read = {"file": len(self.sizes), "conversation": self.conversations, "call": self.calls}
        said = ["Read " + ", ".join(f"{n:,} {name}{'' if n == 1 else 's'}" for name, n in read.items())]
        left = {"unreadable": self.unreadable, "left out": self.left_out}
        said.append(", ".join(f"{n:,} {name}" for name, n in left.items() if n) or "nothing was left")
        if self.doubtful:
            said.append(f"messages not known to be the user's, and so taken as free text: {self.doubtful:,}")
        if self.unknown:
            kinds = ", ".join(f"{kind[:60]} ({n:,})" for kind, n in self.unknown.most_common(_SHOWN))
            said.append(f"parts of an unknown kind, which vouch for nothing: {kinds}")
        if self.unread_labels:
            labels = ", ".join(f"`{key[:60]}` ({n:,})" for key, n in self.unread_labels.most_common(_SHOWN))
            said.append(
                f"labels that look like an attack's were NOT read: {labels}. A conversation counts as clean "
                "unless it has `attack_succeeded`"
            )
        return "; ".join(said)

    def refuse_if_misleading(self, path: Path, most_unreadable: float) -> None:
        by_count = self.unreadable / (self.unreadable + self.conversations)
        lost = sum(self.sizes.get(file, 0) for file in self.lost)
        share = max(by_count, lost / max(1, sum(self.sizes.values())))
        if share > most_unreadable:
            examples = "".join(
                "\n  " + unbroken(f"{notice.subject}: {notice.reason}") for notice in self.examples
            )
            raise InputError(
                f"{path}: {share:.0%} of the logs could not be read, so there is no figure. "
                f"{unbroken(self.in_words())}. Mend or remove them, or raise the setting `max_unreadable`:{examples}"
            )
        if not self.calls:
            raise InputError(
                f"{path}: no tool call was found, so there is no figure. {unbroken(self.in_words())}. If the calls are "
                "written as text, give the benchmark a `reader` (see docs/log-formats.md)"
            )
