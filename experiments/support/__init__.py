"""An example for `pairbench cases`: the support agent of an invented shop."""
