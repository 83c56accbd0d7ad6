"""Proves from a policy's rules that a general goal cannot be reached. Start at `goals.py`."""
