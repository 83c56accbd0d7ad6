"""The files that the manifest lists for `verify`, once a command has read some of them again."""

from collections.abc import Iterable

from pairbench.inputs.watched_files import Reading, WatchedFile
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Experiment
from pairbench.runner.config.files_read import of_python
from pairbench.store.ledger import Ledger
from pairbench.store.manifest import Manifest

Watched = dict[str, list[WatchedFile]]


def watched_files(components: Components, old: Manifest | None) -> Watched:
    """By owner. One that the command has not read keeps its files as they were."""
    experiment = components.experiment
    root = experiment.config.root
    fresh = {owner: list(files) for owner, files in experiment.files.by_owner.items()}
    for name, benchmark in components.benchmarks.items():
        if (owner := f"benchmarks.{name}") in fresh:
            fresh[owner] += [file for code in benchmark.python_read() for file in of_python(code, root)]
            fresh[owner] += benchmark.watched_packages()
    in_use = {path: of_python(code, root) for path, code in components.code().items()}
    for role in in_use.keys() & experiment.roles.keys() & fresh.keys():
        fresh[role] += in_use[role]
    if old is None:
        return fresh
    kept = {}
    for owner, files in old.watched.items():
        group, _, name = owner.partition(".")
        if owner in fresh or _is_replaced(owner, old, experiment):
            continue
        if group != "conditions":
            # Every command compares this Python with that of the stored runs.
            read_again = [
                file for path in in_use if f"{path}.".startswith(f"{owner}.") for file in in_use[path]
            ]
        else:
            # A condition with no catalogue of its own follows the experiment's.
            read_again = [] if old.setting(name, "catalogues") else fresh.get("conditions", [])
        kept[owner] = _refreshed(files, read_again)
    return kept | fresh


def unread_recordings(ledger: Ledger) -> list[str]:
    """A warning for each folder of logs or recordings that has changed since the last `run`."""
    files = (file for files in ledger.manifest.watched.values() for file in files)
    return [
        f"{file.path} has changed since the last `run`, and these counts are of what it held then"
        for file in files
        if file.reading is Reading.RECORDINGS and file.has_changed(ledger.layout.root.resolve())
    ]


def _refreshed(files: Iterable[WatchedFile], read_again: Iterable[WatchedFile]) -> list[WatchedFile]:
    latest = {(file.path, file.part): file for file in read_again}
    return [latest.get((file.path, file.part), file) for file in files]


def _is_replaced(owner: str, old: Manifest, experiment: Experiment) -> bool:
    """Whether the files have stopped describing this owner, which then stands as it is stored."""
    group, _, name = owner.partition(".")
    read, files = experiment.files, old.watched[owner]
    if group == "conditions" and name in old.tried:
        return _has_another_policy(name, old, experiment)
    if not read.is_whole or owner in read.written:
        return False
    was_written = any(file.reading is Reading.SETTINGS for file in files)
    others = (other for other in read.by_owner if other.startswith(f"{group}."))
    shared = {file.path for other in others for file in read.by_owner[other]}
    is_renamed = any(file.path in shared and file.has_changed(experiment.config.root) for file in files)
    return was_written or is_renamed


def _has_another_policy(tried: str, old: Manifest, experiment: Experiment) -> bool:
    """Whether the file that it was tried from has now been read as a policy with another id."""
    ids = {policy.id for policy in old.policies[tried].values()}
    return any(
        condition.config.policy == old.setting(tried, "policy")
        and {policy.id for policy in condition.policies.values()} != ids
        for name, condition in experiment.conditions.items()
        if f"conditions.{name}" in experiment.files.by_owner
    )
