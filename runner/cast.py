"""An experiment's benchmarks and model sources, built once in each process."""

from pairbench.adapters import registry
from pairbench.runner.experiment import Experiment


class Cast:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.benchmarks = {
            name: registry.benchmark_class(name)(name, config)
            for name, config in experiment.benchmarks.items()
        }
        self.sources = {name: model.build(name) for name, model in experiment.models.items()}
