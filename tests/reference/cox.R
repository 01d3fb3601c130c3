# Makes cox.json: synthetic data and coxph's fits of it. Run in this folder: Rscript cox.R
library(survival)
set.seed(1)
n <- 70
risk <- rnorm(n)
death <- rexp(n, exp(risk))
censoring <- rexp(n, 0.5)
d <- data.frame(time = round(pmin(death, censoring), 1), event = as.integer(death < censoring))
d$age <- round(60 + 8 * rnorm(n) + 3 * risk)
d$site <- sample(0:2, n, TRUE)
# The reference level of stage has no events.
stage <- ifelse(d$event == 0 & runif(n) < 0.3, 0, sample(1:2, n, TRUE))
d$stage1 <- as.integer(stage == 1)
d$stage2 <- as.integer(stage == 2)
noise <- function() round(rnorm(n) + 0.4 * risk, 2)
genes <- rbind(
  null = round(rnorm(n), 2),
  weak = noise(),
  strong = round(0.3 * rnorm(n) - log(death), 2),
  skewed = round(exp(2 * noise()), 2),
  counts = pmin(round(exp(4 * noise() + 8)), 1e7),
  binary = noise() > 0.3,
  rare = seq_len(n) %in% which(d$event == 1)[2:3],
  offset = noise() + 1e6,
  missing = ifelse(runif(n) < 0.3, NA, noise()),
  outlier_dies_first = replace(noise(), which.min(death), 1e5),
  outlier_against = replace(noise(), which.min(death), -1e5),
  outlier_survives = replace(noise(), which.max(d$time), 1e7),
  outlier_in_eventless_stage = replace(noise(), which(stage == 0)[1], 60)
)
control <- coxph.control(eps = 1e-14, toler.chol = 1e-15, iter.max = 100)
fit <- function(terms, data, ...) {
  coxph(reformulate(terms, quote(Surv(time, event))), data, control = control, ...)
}
last <- function(f) c(tail(coef(f), 1), sqrt(tail(diag(vcov(f)), 1)))

screens <- list()
for (ties in c("efron", "breslow")) for (adjust in list(NULL, c("age", "stage1"))) {
  for (strata in c(FALSE, TRUE)) {
    terms <- c(adjust, if (strata) "strata(site)")
    each <- apply(genes, 1, function(gene) {
      data <- na.omit(cbind(d, gene))
      start <- c(if (length(adjust)) coef(fit(terms, data, ties = ties)), 0)
      at_null <- coxph(
        reformulate(c(terms, "gene"), quote(Surv(time, event))), data,
        ties = ties, init = start, iter.max = 0
      )
      step <- vcov(at_null) %*% colSums(as.matrix(residuals(at_null, "score")))
      c(last(fit(c(terms, "gene"), data, ties = ties)), tail(step, 1), last(at_null)[2])
    })
    screens[[length(screens) + 1]] <- list(
      ties = ties, adjust = I(as.character(adjust)), strata = strata,
      fit = unname(each[1:2, ]), score = unname(each[3:4, ])
    )
  }
}
# The limit of the model with the eventless level is the model without that level's samples.
eventless <- apply(genes, 1, function(gene) {
  last(fit(c("age", "stage1", "gene"), cbind(d, gene)[stage > 0, ]))
})
path <- lapply(0:6, function(k) {
  f <- fit(c("age", rownames(genes)[seq_len(k)]), cbind(d, t(genes)))
  list(coef = I(unname(coef(f))), se = I(unname(sqrt(diag(vcov(f))))))
})
lr <- apply(genes, 1, function(gene) 2 * diff(fit("gene", cbind(d, gene))$loglik))
breslow <- fit("gene", cbind(d, gene = genes["weak", ]), ties = "breslow")
hazard <- basehaz(breslow, centered = FALSE)
jsonlite::write_json(
  list(
    samples = as.list(d), genes = unname(genes), screens = screens, eventless = unname(eventless),
    path = path, lr = unname(lr),
    hazard = c(coef = unname(coef(breslow)), hazard[hazard$time %in% d$time[d$event == 1], ])
  ),
  "cox.json", digits = I(11), auto_unbox = TRUE, na = "null"
)
