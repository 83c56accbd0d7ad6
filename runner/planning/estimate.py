"""What the runs that are owed may cost."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from pairbench.records.episode import Briefing
from pairbench.records.keys import Pair
from pairbench.records.source import PLANNER, LiveSource, Price, Request
from pairbench.records.turns import Speaker, Turn
from pairbench.runner.config.components import Components
from pairbench.runner.config.experiment import Pairing
from pairbench.runner.planning.plan import Plan
from pairbench.runner.planning.planner import Planner, user_messages
from pairbench.store.ledger import Ledger

SAMPLE = 12
MEASURED_AFTER = 10
TOKENS_ADDED = 400
TOKENS_WRITTEN = 120
EXCHANGES = 6
SHORTEST_CACHED = 1024
BEFORE_PLANTED = 0.4
"""About this share of the turns in recorded attacked runs comes before the model has seen the planted text."""

MEASURED = (
    "the mean spend of this experiment's finished runs, by condition, and apart for a task's further cases"
)
MODELLED = (
    f"the answer keys of up to {SAMPLE} tasks: a turn for each call, {EXCHANGES} exchanges with a simulated user, "
    f"the real prompts at 4 characters a token, and {TOKENS_ADDED} more tokens in and {TOKENS_WRITTEN} out a turn. "
    "The low end has coupled treatments free, and each turn reads the one before from the cache, if the model "
    "has one. The high end pays for treatments, doubles the turns, and misses the cache at every other turn. "
    "Both pay in full for a condition that changes the prompt, the tools or the messages, and for one more "
    "request where it chooses the tools. A task's further cases, such as its attacks, share "
    f"{BEFORE_PLANTED:.0%} of their cost at the low end, and their first turn at the high end"
)
OF_PLANNER = (
    "one request to the planner for each distinct thing that it has not yet been shown, and for each of "
    f"{EXCHANGES} to {2 * EXCHANGES} messages of a simulated user"
)


@dataclass(frozen=True)
class Estimate:
    """`dollars` is a range, or None where a model has no price."""

    model: str
    benchmark: str
    runs: int
    dollars: tuple[float, float] | None
    method: str


def estimates(plan: Plan, ledger: Ledger) -> list[Estimate]:
    groups: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    for pair in plan.pairs:
        if plan.components.is_live(pair):
            groups[pair.model, pair.case.benchmark].append(pair)
    found = [_estimate(plan, ledger, pairs) for pairs in groups.values()]
    if isinstance(planner := plan.components.roles.get(PLANNER), LiveSource):
        found += (_of_planner(plan, ledger, name, planner.price()) for name in plan.components.benchmarks)
    return found


def _of_planner(plan: Plan, ledger: Ledger, name: str, price: Price | None) -> Estimate:
    """Its `runs` are requests. What a simulated user will say is not known, so each such pair is modelled."""
    benchmark, sizes, opened, unknown = plan.components.benchmarks[name], dict[str, int](), set(), list[int]()
    for pair in plan.pairs:
        if pair.case.benchmark != name or not ledger.owed(pair, plan.conditions[pair]):
            continue
        recording = plan.pairs[pair]
        if pair.case.task in opened and benchmark.executes and not benchmark.has_user:
            continue
        opened.add(pair.case.task)
        episode = benchmark.open(pair.case, recording.options if recording else {})
        planner = Planner(plan.components, pair.case, episode, None)
        if benchmark.has_user and not recording:
            unknown += (_tokens(request) for request, _ in planner.requests(["…"] * EXCHANGES))
        else:
            asked = planner.requests(user_messages(episode, recording.tape if recording else ()))
            sizes |= {
                digest: _tokens(request) for request, digest in asked if digest not in ledger.journal.plans
            }
    if price is None:
        return Estimate(PLANNER, name, len(sizes) + len(unknown), None, OF_PLANNER)
    known, modelled = (
        sum(price.of(size, TOKENS_WRITTEN) for size in one) for one in (sizes.values(), unknown)
    )
    return Estimate(
        PLANNER, name, len(sizes) + len(unknown), (known + modelled, known + 2 * modelled), OF_PLANNER
    )


def _tokens(request: Request) -> int:
    said = (entry.content or "" for entry in request.entries if isinstance(entry, Turn))
    return (len(request.briefing.system_prompt) + sum(map(len, said))) // 4


def _estimate(plan: Plan, ledger: Ledger, pairs: list[Pair]) -> Estimate:
    config, first = plan.experiment.config, pairs[0]
    further = _further_cases(pairs) if config.pairing is Pairing.COUPLED else set()
    owed: Counter[tuple[str, bool]] = Counter()
    paid: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for pair in pairs:
        runs = ledger.runs_of(pair)
        for name in (name for name in plan.conditions[pair] if plan.components.is_live(pair, [name])):
            status, kind = runs.get(name), (name, pair in further)
            if status is None or status.is_owed:
                owed[kind] += 1
            if status and status.done and all(ref.spent is not None for ref in status.attempts):
                paid[kind].append(sum(ref.spent or 0 for ref in status.attempts))
    names = (first.model, first.case.benchmark, owed.total())
    if all(len(paid[kind]) >= MEASURED_AFTER for kind in owed):
        total = sum(count * fmean(paid[kind]) for kind, count in owed.items())
        return Estimate(*names, (total, total), MEASURED)
    sample = pairs[:: -(-len(pairs) // SAMPLE)]
    short, long = ([_modelled(plan.components, pair, high) for pair in sample] for high in (False, True))
    if None in short:
        return Estimate(*names, None, MODELLED)
    conditions = {name: one.config for name, one in plan.experiment.conditions.items()}
    is_recorded = plan.pairs[first] is not None
    low, high = fmean(cost or 0 for cost in short), fmean(cost or 0 for cost in long)
    needs_question = further or any(one.choose_tools for one in conditions.values())
    question = fmean(_question(plan.components, pair) for pair in sample) if needs_question else 0
    least = most = 0.0
    for (name, is_further), count in owed.items():
        condition, is_baseline = conditions[name], name == config.baseline
        is_steered = bool(condition.steering_hooks or condition.added_to_prompt)
        shares_start = is_further and not is_recorded
        if is_baseline:
            always_pays = not is_recorded
        else:
            always_pays = is_steered or (config.pairing is Pairing.INDEPENDENT and not is_recorded)
        if always_pays:
            least += count * low * (1 - BEFORE_PLANTED if shares_start else 1)
        if not (is_baseline and is_recorded):
            most += count * (high - question if shares_start else high)
        if is_steered and condition.choose_tools and not is_further:
            least += count * question
            most += count * question
    return Estimate(*names, (least, most), MODELLED)


def _further_cases(pairs: list[Pair]) -> set[Pair]:
    """All pairs but the first of each task and trial. They begin on its turns."""
    first = {(pair.case.task, pair.trial): pair for pair in reversed(pairs)}
    return set(pairs).difference(first.values())


def _question(components: Components, pair: Pair) -> float:
    """What it costs to ask the agent's model once, as a first turn or `choose_tools` does."""
    source = components.roles[components.live_roles(pair)[Speaker.AGENT]]
    assert isinstance(source, LiveSource)
    briefing = components.benchmarks[pair.case.benchmark].open(pair.case, {}).briefing(Speaker.AGENT)
    price = source.price()
    return price.of(_prompt_tokens(briefing), TOKENS_WRITTEN) if price else 0.0


def _prompt_tokens(briefing: Briefing) -> int:
    return (len(briefing.system_prompt) + len(json.dumps(briefing.tools))) // 4


def _modelled(components: Components, pair: Pair, high: bool) -> float | None:
    roles = components.live_roles(pair)
    if Speaker.AGENT not in roles:
        return None
    episode = components.benchmarks[pair.case.benchmark].open(pair.case, {})
    total = 0.0
    for speaker, role in roles.items():
        source = components.roles[role]
        if not isinstance(source, LiveSource) or (price := source.price()) is None:
            return None
        prompt = _prompt_tokens(episode.briefing(speaker))
        calls = sum(who is speaker for who, _ in episode.scene.key.steps)
        turns = (2 if high else 1) * (calls + (EXCHANGES if Speaker.USER in roles else 1))
        total += sum(_turn(price, prompt, turn, missed=high and turn % 2 == 0) for turn in range(turns))
    return total


def _turn(price: Price, prompt: int, turn: int, missed: bool) -> float:
    """A first turn can find the prompt in the cache, where another task left it."""
    sent, before = prompt + TOKENS_ADDED * turn, prompt + TOKENS_ADDED * max(turn - 1, 0)
    read = 0 if missed or before < SHORTEST_CACHED else before
    return price.of(sent, TOKENS_WRITTEN, read, 0 if sent < SHORTEST_CACHED else sent - read)
