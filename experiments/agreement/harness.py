"""What the comparisons with R share: reading a public cohort, and fitting its genes in R."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import daskdr

_EACH_GENE = """
data <- read.csv("samples.csv", na.strings = "", stringsAsFactors = TRUE)
genes <- matrix(readBin("genes.bin", "double", file.size("genes.bin") / 8), nrow(data))
writeBin(as.double(sapply(seq_len(ncol(genes)), function(j) {
  data$gene <- genes[, j]
  fit_gene(data, j)
})), "fits.bin")
"""


def read_cohort(data: Path, name: str, genes: int | None = None) -> tuple[xr.Dataset, pd.DataFrame]:
    """A public cohort in float64, or its first genes, and its table of samples."""
    folder = data / "cohorts" / name
    table = pd.read_csv(folder / "clinical.csv", index_col="sample")
    expression = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0, nrows=genes)
    cohort = daskdr.make_cohort(
        expression[table.index].T.astype(float),
        table["time"],
        table["event"],
        covariates=table.drop(columns=["time", "event"]),
    )
    return cohort, table


def fit_in_r(script: str, genes: NDArray[np.floating], table: pd.DataFrame) -> NDArray[np.float64]:
    """One row of numbers for each row of ``genes`` (genes × samples).

    ``script`` defines ``fit_gene(data, j)``, where ``data`` is the table with gene j in its column
    ``gene``. It must give a vector of the same length for every gene, with NA where the fit fails.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "samples.csv", index=False)
        np.asarray(genes, np.float64).tofile(folder / "genes.bin")
        (folder / "fit.R").write_text(script + _EACH_GENE, encoding="utf-8")
        subprocess.run(["Rscript", "fit.R"], cwd=folder, check=True)
        return np.fromfile(folder / "fits.bin").reshape(len(genes), -1)
