# One split of ten reducers at K = 1 to 15 with a log-normal model, as it is usually written in R.
# It scores Harrell's C, Uno's C, the Cox refit and the fit error, but not the Brier score.
# Reads samples.csv and genes.bin from the working folder; prints its CPU seconds, and C at K = 1.
suppressMessages({library(survival); library(pls)})
samples <- read.csv("samples.csv")
X <- matrix(readBin("genes.bin", "double", file.size("genes.bin") / 8), nrow(samples))
K <- 15

one_split <- function(X, time, event, train) {
  Z <- scale(X, colMeans(X[train, ]), apply(X[train, ], 2, sd))
  Zt <- Z[train, ]
  y <- time[train]
  died <- event[train]
  univariate <- function(M, y) {
    apply(M, 2, function(x) summary(survreg(Surv(y, died) ~ x, dist = "lognormal"))$table["x", ])
  }
  principal <- function(M) prcomp(M, tol = 1e-7)
  pls <- function(M, response) plsr(response ~ M, ncomp = K)$projection
  modified <- function(M, y, pcs) {
    U <- sweep(pcs$x, 2, sqrt(colSums(pcs$x^2)), "/")
    pls(M, U %*% univariate(U, y)["Value", ])
  }

  last <- died | y == max(y)
  km <- survfit(Surv(y, last) ~ 1)
  jumps <- -diff(c(1, km$surv))
  imputed <- ifelse(last, y, sapply(y, function(t) weighted.mean(km$time[km$time > t], jumps[km$time > t])))
  censoring <- survfit(Surv(y, !died) ~ 1)
  reweighted <- died * y / stepfun(censoring$time, c(1, censoring$surv), right = TRUE)(y)

  best <- order(-abs(univariate(Zt, y)["z", ]))
  fifth <- best[seq_len(ncol(Z) %/% 5)]
  pcs <- principal(Zt)
  R <- scale(apply(Zt, 2, rank))
  components <- list(
    pca = Z %*% pcs$rotation[, 1:K],
    univ = Z[, best[1:K]],
    spcr = Z[, fifth] %*% principal(Zt[, fifth])$rotation[, 1:K],
    cpcr = Z %*% pcs$rotation[, order(-abs(univariate(pcs$x, y)["z", ]))[1:K]],
    mipls = Z %*% pls(Zt, imputed),
    rwpls = Z %*% pls(Zt, reweighted),
    mpls = Z %*% modified(Zt, y, pcs),
    rmipls = Z %*% pls(R, rank(imputed)),
    rrwpls = Z %*% pls(R, rank(reweighted)),
    rmpls = Z %*% modified(R, rank(y), principal(R))
  )

  test <- Surv(time[!train], event[!train])
  lapply(components, function(scores) sapply(1:K, function(k) {
    fit <- survreg(Surv(y, died) ~ scores[train, 1:k], dist = "lognormal")
    predicted <- drop(cbind(1, scores[!train, 1:k]) %*% coef(fit))
    refit <- coxph(test ~ I(-predicted))
    c(
      c_index = concordance(test ~ predicted)$concordance,
      uno_c = concordance(test ~ predicted, timewt = "n/G2")$concordance,
      slope = unname(coef(refit)),
      lr = 2 * diff(refit$loglik),
      fit_error = mean((predicted - log(time[!train]))[event[!train]]^2)
    )
  }))
}

took <- system.time(
  scores <- suppressWarnings(one_split(X, samples$time, samples$event == 1, samples$train == 1))
)
cat(took[["user.self"]] + took[["sys.self"]], sapply(scores, function(s) s["c_index", 1]), "\n")
