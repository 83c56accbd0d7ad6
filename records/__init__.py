"""The shared words: run keys, turns, outcomes, stored columns and the two protocols."""
