# Makes aft.json from synthetic data. Run from this folder: Rscript aft.R
source("survreg.R")
set.seed(7)
n <- 140 # in much smaller strata, the scale of the mixture has several peaks
risk <- rnorm(n)
age <- round(rnorm(n, 60, 10))
site <- sample(0:2, n, TRUE)
death <- exp(1 - 0.7 * risk - 0.02 * (age - 60) + (0.6 + 0.2 * site) * rnorm(n))
censoring <- rexp(n, 0.12)
time <- ceiling(10 * pmin(death, censoring)) / 10
event <- death <= censoring
treated <- rbinom(n, 1, 0.5)
spared <- as.numeric(seq_len(n) %in% which(!event)[1:4]) # a level without events

noise <- function() round(rnorm(n), 3)
genes <- cbind(
  null = noise(), strong = round(risk, 3) + noise() / 4, binary = rbinom(n, 1, 0.3),
  counts = round(exp(9 + 1.5 * (risk + noise()))), offset = 1e6 + noise(),
  gaps = replace(noise() + round(risk, 3), sample(n, 15), NA),
  censored_outlier = replace(noise() - round(risk, 3), which(!event)[5], 1e6),
  event_outlier = replace(noise(), which(event)[1], 1e4)
)
designs <- list(
  plain = NULL, adjusted = c("age", "treated"), spared = c("age", "spared"),
  stratified = c("age", "factor(site)", "strata(site)")
)
data <- data.frame(y = log(time), event, age, treated, spared, site)

gene_fits <- function(model, terms, df = 4) {
  # The exponential model has no scale to stratify. The level without events is left out, which is
  # the limit that its coefficient runs to.
  if (model == "exponential") terms <- setdiff(terms, "strata(site)")
  used <- if ("spared" %in% terms) spared == 0 else TRUE
  t(apply(genes, 2, function(gene) {
    # R loses digits to a large offset, which does not change the slope.
    data$gene <- gene - median(gene, na.rm = TRUE)
    fit <- fit_survreg(c("gene", setdiff(terms, "spared")), data[used, ], model, df)
    if (is.null(fit)) c(NA, NA) else c(coef(fit)[["gene"]], sqrt(vcov(fit)[2, 2]))
  }))
}

components <- cbind(genes[, c("strong", "null", "binary")], noise(), noise())
stage_fits <- function(model) {
  lapply(c(0, 1, 3, 5), function(k) {
    frame <- cbind(data, c = unname(components))
    fit <- fit_survreg(c("age", "treated", sprintf("c.%d", seq_len(k))), frame, model)
    list(k = k, coef = coef(fit), se = sqrt(diag(vcov(fit))), scale = fit$scale)
  })
}

models <- setNames(nm = names(laws))
jsonlite::write_json(
  list(
    time = time, event = event, age = age, treated = treated, spared = spared, site = site,
    genes = t(genes), components = t(components),
    gene_fits = lapply(models, function(model) lapply(designs, gene_fits, model = model)),
    seven_df = gene_fits("log-t", NULL, 7), stage_fits = lapply(models, stage_fits)
  ),
  "aft.json",
  digits = I(12), auto_unbox = TRUE, na = "null"
)
