"""What a clinical paper shows of a signature, from lifelines: curves, tests and a model table."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from daskdr.kernels.survival import Flags, Floats, Indices, Outcome
from daskdr.notices import notice
from daskdr.signature.outcomes import Scored

_TABLE = {
    "hazard_ratio": "exp(coef)",
    "hazard_ratio_low": "exp(coef) lower 95%",
    "hazard_ratio_high": "exp(coef) upper 95%",
    "wald_p": "p",
}
_SAMPLES_PER_BIN = 25
_MOST_BINS = 10


def group_curves(outcome: Outcome, names: Sequence[str], group: Indices) -> xr.Dataset:
    """Each group's Kaplan–Meier curve and numbers at risk, and the log-rank test of them all."""
    from lifelines.statistics import multivariate_logrank_test

    times = np.union1d(0.0, outcome.time)
    members = [group == number for number in range(len(names))]
    bands = np.array([_kaplan_meier(outcome, member, times) for member in members])
    leaving, censored = np.zeros((2, len(names), len(times)), np.int64)
    cells = group, np.searchsorted(times, outcome.time)
    np.add.at(leaving, cells, 1)
    np.add.at(censored, cells, ~outcome.event)
    statistic = p = np.nan
    if np.ptp(group):
        test = multivariate_logrank_test(outcome.time, group, outcome.event)
        statistic, p = test.test_statistic, test.p_value
    dims = ("group", "km_time")
    variables = {
        "km_survival": (dims, bands[:, 0]),
        "km_low": (dims, bands[:, 1]),
        "km_high": (dims, bands[:, 2]),
        "km_at_risk": (dims, np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]),
        "km_censored": (dims, censored),
        "group_size": ("group", leaving.sum(axis=1)),
        "group_events": ("group", (leaving - censored).sum(axis=1)),
        "logrank_statistic": statistic,
        "logrank_p": p,
    }
    return xr.Dataset(variables, {"group": np.array(names, object), "km_time": times})


def calibration(outcome: Outcome, predicted: Floats, time: float) -> xr.Dataset:
    """Predicted beside observed survival at one time, in bins of about equal size."""
    count = int(np.clip(len(outcome) // _SAMPLES_PER_BIN, 2, _MOST_BINS))
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    members = [bins == number for number in np.unique(bins)]
    observed = np.hstack([_kaplan_meier(outcome, member, np.array([time])) for member in members])
    for column, member in zip(observed.T, members, strict=True):
        last = outcome.time[member].max()
        if last < time and outcome.event[member & (outcome.time == last)].all():
            column[:] = 0  # the curve has ended, at 0
    return xr.Dataset(
        {
            "calibration_predicted": ("bin", [predicted[member].mean() for member in members]),
            "calibration_observed": ("bin", observed[0]),
            "calibration_low": ("bin", observed[1]),
            "calibration_high": ("bin", observed[2]),
            "calibration_size": ("bin", [member.sum() for member in members]),
        }
    )


def _kaplan_meier(outcome: Outcome, member: Flags, times: Floats) -> Floats:
    """Survival and its 95% log-log band, (3, T); NaN after the members' last time."""
    from lifelines import KaplanMeierFitter

    if not member.any():
        return np.full((3, len(times)), np.nan)
    fit = KaplanMeierFitter().fit(outcome.time[member], outcome.event[member])
    steps = pd.concat([fit.survival_function_, fit.confidence_interval_], axis=1)
    bands = steps.reindex(times, method="ffill").to_numpy().T
    return np.where(times <= outcome.time[member].max(), bands, np.nan)


def cox_table(scored: Scored, covariate_names: Sequence[str]) -> pd.DataFrame:
    """Hazard ratios of the gene score and the covariates, with the proportional-hazards check."""
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError, ConvergenceWarning
    from lifelines.statistics import proportional_hazard_test

    outcome, spread = scored.outcome, scored.gene_score.std(ddof=1)
    terms = np.column_stack([scored.gene_score / (spread or 1), outcome.covariates])
    index = pd.Index(["gene score (per SD)", *covariate_names], dtype=object, name="term")
    table = pd.DataFrame(np.nan, index, [*_TABLE, "ph_p"])
    varying = np.flatnonzero(np.ptp(terms, axis=0) > 0)
    if not len(varying):
        return table
    names = [f"x{column}" for column in varying]
    frame = pd.DataFrame(terms[:, varying], columns=names)
    frame[names] /= (units := frame[names].std())
    frame = frame.assign(time=outcome.time, event=outcome.event)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = CoxPHFitter().fit(frame, "time", "event")
            check = proportional_hazard_test(fit, frame, time_transform="km").summary
        except (ConvergenceError, np.linalg.LinAlgError):
            notice("The Cox model of the gene score and the covariates cannot be fitted here.")
            return table
        summary = fit.summary[list(_TABLE.values())].assign(ph_p=check["p"])
        summary.iloc[:, :3] = summary.iloc[:, :3].pow(1 / units, axis=0)
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        notice("In the model table, a term may have no finite estimate: check its interval.")
    table.iloc[varying] = summary.loc[names].to_numpy()
    return table
