"""From an experiment to its pairs and batches, what is owed, and what it may cost."""
