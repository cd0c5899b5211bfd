# Score intervals for two rates, from their definition: by maximising the likelihood numerically.
source("common.R")

limits <- function(counts, treated_of, range_of, gap, slope, ends) {
  x <- counts[c(1, 3)]
  n <- counts[c(2, 4)]
  z <- function(effect) {
    log_lik <- function(log_p) sum(dbinom(x, n, c(exp(log_p), treated_of(exp(log_p), effect)), TRUE))
    p <- exp(optimize(log_lik, log(range_of(effect)), maximum = TRUE, tol = 1e-13)$maximum)
    q <- treated_of(p, effect)
    gap(x / n, effect) / sqrt(slope(effect)^2 * p * (1 - p) / n[1] + q * (1 - q) / n[2])
  }
  values(sapply(qnorm(c(0.975, 0.025)), function(at) uniroot(function(e) z(e) - at, ends, tol = 1e-14)$root))
}

tables <- list(c(10, 1e6, 100, 1e6), c(3, 20, 9, 25), c(480, 900, 30, 40), c(56, 70, 48, 80))
store(lapply(tables, function(counts) list(
  counts = values(counts),
  diff = limits(counts, `+`, function(e) c(max(1e-12, -e), min(1, 1 - e)),
                function(p, e) p[2] - p[1] - e, function(e) 1, c(-0.9, 0.9)),
  ratio = limits(counts, `*`, function(e) c(1e-12, min(1, 1 / e)),
                 function(p, e) p[2] - e * p[1], identity, c(0.01, 100))
)), "online_rates")
