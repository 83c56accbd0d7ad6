"""Puts Python callables and MCP clients behind the proxy."""
