"""Screening: kernels mapped over the chunks of a cohort; ranks and multiplicity."""

from daskdr.screening.screeners import SCREENERS, Screener, resolve_screener

__all__ = ["SCREENERS", "Screener", "resolve_screener"]
