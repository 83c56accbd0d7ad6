"""An experiment's benchmarks and model sources, built once in each process."""

from collections.abc import Sequence

from pairbench.adapters import registry
from pairbench.governance import InputError
from pairbench.records.keys import Pair
from pairbench.records.source import LiveSource, ModelSource
from pairbench.records.turns import Speaker
from pairbench.runner.conditions import Replay
from pairbench.runner.experiment import Experiment
from pairbench.runner.seats import JUDGE, model_seat, successor_seat, user_seat


class Cast:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.benchmarks = {
            name: registry.benchmark_class(name)(name, config)
            for name, config in experiment.benchmarks.items()
        }
        self.seats = {seat: model.build(seat) for seat, model in experiment.seats.items()}
        self.sources: dict[str, ModelSource] = {
            name: self.seats[model_seat(name)] for name in experiment.models
        }

    def live_seats(self, pair: Pair, conditions: Sequence[str] = ()) -> dict[Speaker, str]:
        """The live model that speaks for each side where no tape does.

        Empty for a script or a bare recording, and if all of `conditions` are offline.
        """
        if self._offline(conditions):
            return {}
        seats = (model_seat(pair.model), successor_seat(pair.model))
        agent = next((seat for seat in seats if isinstance(self.seats.get(seat), LiveSource)), None)
        if agent is None:
            return {}
        if not self.benchmarks[pair.case.benchmark].has_user:
            return {Speaker.AGENT: agent}
        if (user := user_seat(pair.case.benchmark)) not in self.seats:
            raise InputError(f"a live model needs a simulated user here, such as {user}.litellm=gpt-4.1")
        return {Speaker.AGENT: agent, Speaker.USER: user}

    def seats_for(self, pair: Pair, conditions: Sequence[str]) -> list[str]:
        """Every live model that these runs may call."""
        judged = JUDGE in self.seats and not self._offline(conditions)
        return [*self.live_seats(pair, conditions).values(), *[JUDGE] * judged]

    def _offline(self, conditions: Sequence[str]) -> bool:
        return {self.experiment.conditions[name].config.replay for name in conditions} == {Replay.OFFLINE}

    def needs_tools(self, seat: str) -> bool:
        return seat.startswith(model_seat(""))
