"""Lin, Liu and Hao (2018): screening with local Kaplan–Meier weights, on daskdr's own design.

python -m experiments.papers.lin_liu_hao
"""

from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import delayed

import daskdr
from daskdr.cluster import compute
from daskdr.screening import usual_list_size
from experiments.running import Run, experiment, series

SCREENERS: dict[str, dict[str, Any]] = {
    "cox": {"method": "cox"},
    "kendall": {"method": "kendall"},
    "global KM": {"method": "ipcw", "bandwidth": np.inf},
    "ipcw": {"method": "ipcw"},
    "ipcw-rank": {"method": "ipcw-rank"},
}
CENSORING_GENE = 100
SCENARIOS: dict[str, dict[str, Any]] = {
    "normal genes": {},
    "heavy tails": {"gene_df": 1},
    "outliers": {"outliers": 0.05},
    "censoring follows a gene": {"censoring_gene": CENSORING_GENE},
}
SAMPLES = 200


def replicate(p: int, scenario: str, number: int) -> list[dict[str, Any]]:
    """For each screener, the length of the list that holds every active gene."""
    design = daskdr.designs.SparseAR1(n=SAMPLES, p=p, errors="cauchy", **SCENARIOS[scenario])
    cohort = design.simulate(0, number).compute(scheduler="synchronous")
    active = cohort["beta"].values != 0
    ranks = {name: daskdr.screen(cohort, **how)["rank"].values for name, how in SCREENERS.items()}
    return [
        {"scenario": scenario, "p": p, "screener": name}
        | {"size": rank[active].max(), "decoy": rank[CENSORING_GENE]}
        for name, rank in ranks.items()
    ]


def simulation(run: Run) -> None:
    """Minimum model size, and coverage by the top n / log n genes."""
    sizes = run.size({2000: 200, 20_000: 50, 200_000: 10, 1_000_000: 5}, {500: 2})
    tasks = [
        delayed(replicate)(p, scenario, number)
        for p, replicates in sizes.items()
        for scenario in SCENARIOS
        for number in range(replicates)
    ]
    rows = pd.DataFrame([row for rows in compute(*tasks, label="Screening") for row in rows])
    table = rows.groupby(["scenario", "p", "screener"], sort=False).agg(
        replicates=("size", "size"),
        median_size=("size", "median"),
        size_90th=("size", lambda size: size.quantile(0.9)),
        coverage=("size", lambda size: (size <= usual_list_size(SAMPLES)).mean()),
        median_rank_of_censoring_gene=("decoy", "median"),
    )
    table = table.reset_index()
    table.loc[table["scenario"] != "censoring follows a gene", table.columns[-1]] = np.nan
    run.table("simulation", table)
    run.figure("simulation", table, _size_figure())


def _size_figure() -> dict[str, Any]:
    log = {
        "type": "quantitative",
        "scale": {"type": "log"},
        "axis": {"format": "~s", "grid": False, "values": [10**i for i in range(7)]},
    }
    return {
        "title": "Genes needed to hold all five active ones (median)",
        "mark": {"type": "line", "point": True},
        "width": 180,
        "height": 180,
        "encoding": {
            "x": {"field": "p", "title": "Genes", **log},
            "y": {"field": "median_size", "title": None, **log},
            **series("screener", list(SCREENERS)),
            "column": {"field": "scenario", "sort": list(SCENARIOS), "title": None},
        },
    }


def cohorts(run: Run) -> None:
    """The top ten genes of each screener on the two lymphoma cohorts."""
    rows = []
    for name in ("dlbcl_rosenwald2002", "mcl_rosenwald2003"):
        cohort = run.cohort(name)
        if cohort is None:
            continue
        count = usual_list_size(cohort.sizes["sample"])
        lists = {
            screener: daskdr.screen(cohort, top=count, **how)["gene_id"].values.tolist()
            for screener, how in SCREENERS.items()
        }
        rows += [
            {"cohort": name, "screener": screener, "list_size": count}
            | {"shared_with_cox": len({*genes} & {*lists["cox"]}), "top_ten": " ".join(genes[:10])}
            for screener, genes in lists.items()
        ]
    run.table("top_genes", pd.DataFrame(rows))


if __name__ == "__main__":
    parts = {"simulation": simulation, "cohorts": cohorts}
    with experiment(__file__, *parts) as run:
        for part in run.parts:
            parts[part](run)
