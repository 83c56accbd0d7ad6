"""A user's own tool-selection cases, with their own prompt and tools, as a benchmark."""
