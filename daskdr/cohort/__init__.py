"""Cohorts: expression, outcomes and covariates, from memory, from files and in stores."""

from daskdr.cohort.access import CohortLike, as_cohort, expression_of, gene_ids
from daskdr.cohort.build import make_cohort
from daskdr.cohort.coding import Coding
from daskdr.cohort.fingerprint import fingerprint
from daskdr.cohort.ingest import ingest
from daskdr.cohort.schema import covariate_names, gene_chunk
from daskdr.cohort.store import open_cohort, save_cohort
from daskdr.cohort.study import StudyOutcome, find_covariates, study_outcome
from daskdr.cohort.summary import info

__all__ = [
    "Coding",
    "CohortLike",
    "StudyOutcome",
    "as_cohort",
    "covariate_names",
    "expression_of",
    "find_covariates",
    "fingerprint",
    "gene_chunk",
    "gene_ids",
    "info",
    "ingest",
    "make_cohort",
    "open_cohort",
    "save_cohort",
    "study_outcome",
]
