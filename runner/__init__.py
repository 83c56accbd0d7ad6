"""From a config to run keys, episodes and outcomes."""
