# Writes metrics.json: test-part metrics from survival and pec, on synthetic data with heavy ties.
# Run in this folder: Rscript metrics.R
suppressMessages({library(survival); library(pec); library(jsonlite)})
set.seed(1)

draw <- function(n) {
  x <- round(rnorm(n), 1)
  death <- ceiling(8 * rexp(n, exp(0.8 * x)))
  censoring <- ceiling(8 * rexp(n, 0.5))
  data.frame(x = x, time = pmin(death, censoring), event = as.integer(death <= censoring))
}
train <- draw(70)
test <- draw(60)

brier <- function(survival_at, horizon) {
  times <- sort(unique(c(0, test$time[test$time <= horizon], horizon)))
  curve <- pec(list(model = survival_at(times)), Surv(time, event) ~ 1, test, times = times,
               exact = FALSE, cens.model = "marginal", reference = FALSE, verbose = FALSE)
  unname(crps(curve, times = horizon, start = 0)[1])
}
cox <- coxph(Surv(time, event) ~ x, train, ties = "breslow")
cox_survival <- function(times) t(summary(survfit(cox, test), times, extend = TRUE)$surv)
aft <- survreg(Surv(time, event) ~ x, train, dist = "lognormal")
location <- predict(aft, test, type = "lp")
aft_survival <- function(times) sapply(times, plnorm, location, aft$scale, lower.tail = FALSE)

harrell <- function(...) concordance(Surv(time, event) ~ x, test, reverse = TRUE, ...)$concordance
refit <- coxph(Surv(time, event) ~ x, test, control = coxph.control(eps = 1e-11))
horizons <- c(6, 11.5)
write_json(list(
  train = as.list(train), test = as.list(test), horizons = horizons,
  cox = list(coef = unname(coef(cox)), ibs = sapply(horizons, brier, survival_at = cox_survival),
             median = unname(quantile(survfit(cox, test), 0.5)$quantile[, 1])),
  aft = list(coef = unname(coef(aft)), scale = aft$scale,
             ibs = sapply(horizons, brier, survival_at = aft_survival),
             fit_error = mean((location - log(test$time))[test$event == 1]^2)),
  c_index = harrell(),
  uno_c = sapply(horizons, function(horizon) harrell(timewt = "n/G2", ymax = horizon)),
  slope = unname(coef(refit)), lr = 2 * diff(refit$loglik), cpe = unname(royston(refit)["C.GH"])
), "metrics.json", digits = NA, auto_unbox = TRUE, na = "null")
