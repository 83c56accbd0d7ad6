"""Approvers that ask a person. Each raises `TimeoutError` when nobody answers, and the proxy fails closed."""
