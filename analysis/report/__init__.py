"""Writes a study as pages, tables and figures. The arithmetic is done before it gets here."""
