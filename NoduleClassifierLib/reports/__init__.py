"""Findings as text, tables and pictures."""
