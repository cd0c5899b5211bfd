# power.t.test, power.prop.test, pwr and mvtnorm. A case is the arguments of betahat's call.
source("common.R")
library(pwr)

planned <- function(call, ...) list(call = call, glance = list(...))
by_t <- function(...) power.t.test(..., tol = 1e-12)
by_rates <- function(...) power.prop.test(..., tol = 1e-12)
# pwr's own searches stop early, so its power function is inverted here.
inverted <- function(f, target, range) uniroot(function(x) f(x)$power - target, range, tol = 1e-12)$root

cases <- list()
add <- function(...) cases[[length(cases) + 1]] <<- planned(...)
for (alternative in c("two.sided", "one.sided")) for (strict in c(FALSE, TRUE)) {
  shared <- list(alternative = alternative, strict = strict)
  for (type in c("two.sample", "one.sample", "paired")) {
    t <- function(...) by_t(..., type = type, alternative = alternative, strict = strict)
    call <- function(...) c(list(...), design = type, shared)
    add(call(effect = 1, sd = 3, power = 0.9), n_exact = t(delta = 1, sd = 3, power = 0.9)$n)
    add(call(n = 6, effect = 0.4), power = t(n = 6, delta = 0.4)$power)
    add(call(n = 25, sd = 2, alpha = 0.01),
        effect = t(n = 25, sd = 2, sig.level = 0.01, power = 0.8)$delta)
  }
  r <- function(...) by_rates(..., alternative = alternative, strict = strict)
  call <- function(...) c(list(...), shared)
  add(call(baseline = 0.1, treatment = 0.12), n_exact = r(p1 = 0.1, p2 = 0.12, power = 0.8)$n)
  add(call(baseline = 0.6, lift = -0.5, power = 0.95), n_exact = r(p1 = 0.6, p2 = 0.3, power = 0.95)$n)
  add(call(baseline = 0.5, effect = 0.05, n = 50), power = r(p1 = 0.5, p2 = 0.55, n = 50)$power)
  add(call(baseline = 0.002, n = 1e5), treatment = r(p1 = 0.002, n = 1e5, power = 0.8)$p2)
}
add(list(effect = 0.01), n_exact = by_t(delta = 0.01, power = 0.8)$n)
add(list(effect = 4), n_exact = by_t(delta = 4, power = 0.8)$n)
add(list(effect = 0.3, strict = TRUE),
    n_exact = inverted(function(n) pwr.t.test(n, 0.3), 0.8, c(5, 1e4)))
add(list(effect = 0.6, n = 90, split = c(3, 2), strict = TRUE),
    power = pwr.t2n.test(90, 60, 0.6)$power)
add(list(n = 40, split = c(1, 3), alternative = "less"),
    effect = inverted(function(d) pwr.t2n.test(40, 120, d, alternative = "less"), 0.8, c(-2, 0)))
arcsine <- function(...) list(..., method = "arcsine", strict = TRUE)
add(arcsine(baseline = 0.1, treatment = 0.12),
    n_exact = inverted(function(n) pwr.2p.test(ES.h(0.1, 0.12), n), 0.8, c(5, 1e5)))
add(arcsine(baseline = 0.3, treatment = 0.2, n = 80, split = c(1, 4)),
    power = pwr.2p2n.test(ES.h(0.3, 0.2), 80, 320)$power)
add(arcsine(baseline = 0.5, treatment = 0.6, n = 100, design = "one-sample"),
    power = pwr.p.test(ES.h(0.6, 0.5), 100)$power)

for (split in list(c(1, 1, 1), c(2, 1, 1, 1, 1), c(1, 5, 2, 9))) for (sides in 1:2) {
  loadings <- sqrt(split[-1] / (split[-1] + split[1]))
  correlations <- outer(loadings, loadings) + diag(1 - loadings^2)
  covered <- function(z) list(power = mvtnorm::pmvnorm(
    rep(if (sides == 2) -z else -Inf, length(loadings)), rep(z, length(loadings)),
    corr = correlations, algorithm = mvtnorm::Miwa(steps = 1024)
  )[1])
  add(list(effect = 0.2, split = split, alternative = c("one-sided", "two-sided")[sides]),
      alpha_each = sides * pnorm(-inverted(covered, 0.95, c(1, 4))))
}
store(cases, "power")
