"""Summaries, figures and reports of results."""
