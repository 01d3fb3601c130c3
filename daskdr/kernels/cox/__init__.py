"""Cox's proportional hazards model (Cox 1972), with Efron's (1977) or Breslow's rule for ties."""

from daskdr.kernels.cox.genes import CoxGenes, CoxScoreGenes
from daskdr.kernels.cox.refit import cox_refit
from daskdr.kernels.cox.risk_sets import breslow_hazard
from daskdr.kernels.cox.second_stage import fit_cox

__all__ = ["CoxGenes", "CoxScoreGenes", "breslow_hazard", "cox_refit", "fit_cox"]
