# t.test, wilcox.test, prop.test and binom.test. A case is the arguments of betahat's call.
source("common.R")

r_options <- function(call) {
  names(call) <- sub("^level$", "conf.level", sub("^equal_var$", "var.equal", names(call)))
  call[setdiff(names(call), c("data", "formula", "x", "y", "n"))]
}

# The one or two samples of a case, with incomplete rows or pairs left out.
samples <- function(call) {
  if (is.null(call$formula)) return(lapply(call[intersect(c("x", "y"), names(call))], as.vector))
  frame <- model.frame(as.formula(call$formula), table_named(call$data))
  if (is.matrix(frame[[1]])) return(list(frame[[1]][, 1], frame[[1]][, 2]))
  if (ncol(frame) == 1) list(frame[[1]]) else split(frame[[1]], factor(frame[[2]]))
}

is_paired <- function(call) isTRUE(call$paired) || isTRUE(grepl("^Pair", call$formula))

run <- function(test, call, ...) {
  options <- modifyList(r_options(call), list(paired = is_paired(call), ...))
  suppressWarnings(do.call(test, c(unname(samples(call)), options)))
}

figures <- function(test, estimate) {
  list(statistic = unname(test$statistic), p_value = as.numeric(test$p.value),
       estimate = unname(estimate), conf_low = test$conf.int[1], conf_high = test$conf.int[2])
}

t_case <- function(call) {
  test <- run(t.test, call)
  s <- samples(call)
  if (is_paired(call)) s <- list(s[[1]] - s[[2]])
  df <- sum(lengths(s) - 1)
  sd <- sqrt(sum(sapply(s, function(x) sum((x - mean(x))^2))) / df)
  estimate <- if (length(s) == 2) mean(s[[1]]) - mean(s[[2]]) else mean(s[[1]])
  d <- unname(estimate - test$null.value) / sd
  found <- c(figures(test, estimate), df = unname(test$parameter), std_error = test$stderr,
             n = sum(lengths(s)), cohens_d = d,
             hedges_g = d * exp(lgamma(df / 2) - lgamma((df - 1) / 2)) / sqrt(df / 2))
  # The exact limits of d. R's noncentral t is only approximate beyond 37.
  t <- found$statistic
  limits <- NULL
  if ((length(s) == 1 || isTRUE(call$equal_var)) && is.null(call$alternative) && abs(t) < 25) {
    tail <- (1 - attr(test$conf.int, "conf.level")) / 2
    limits <- values(sapply(c(1 - tail, tail), function(p) suppressWarnings(
      uniroot(function(ncp) pt(t, df, ncp) - p, t + c(-10, 10), tol = 1e-12)$root
    )) * test$stderr / sd)
  }
  list(call = call, glance = found, d_limits = limits)
}

# Outside the exact case R's estimate is any root of a step function, so the median is listed here.
rank_case <- function(call) {
  test <- run(wilcox.test, call, conf.int = TRUE, tol.root = 1e-11)
  s <- samples(call)
  mu <- unname(test$null.value)
  if (is_paired(call)) s <- list(s[[1]] - s[[2]])
  if (length(s) == 2) {
    all <- outer(s[[1]], s[[2]], "-")
  } else {
    x <- s[[1]][s[[1]] != mu]
    all <- outer(x, x, "+")[upper.tri(diag(length(x)), diag = TRUE)] / 2
  }
  list(call = call, glance = figures(test, median(all)), exact = grepl("exact", test$method))
}

set.seed(1)
draw <- function(n, digits = 4) I(round(rexp(n) * 3 - 1, digits))
drawn <- function(m, n, digits = 4, ...) list(x = draw(m, digits), y = draw(n, digits), ...)
common <- list(
  on_mixed("y ~ b"), on_mixed("gappy ~ flag", level = 0.9), on_mixed("k ~ event"),
  on_mixed("log(cost) ~ b", mu = 0.2, alternative = "less"),
  on_mixed("y ~ rare", alternative = "greater"), on_mixed("y ~ 1", mu = 2.5),
  on_mixed("gappy ~ 1", mu = 10, alternative = "greater", level = 0.99),
  on_mixed("Pair(y, y2) ~ 1"), on_mixed("Pair(gappy, z) ~ 1", mu = 5, alternative = "less"),
  on_mixed("Pair(count, burst) ~ 1"), case("penguins", "body_mass_g ~ sex"),
  case("wine", "Alcohol ~ I(cultivar == 1)"), case("polyps.csv", "number ~ treat"),
  case("mtcars.csv", "mpg ~ am"), case("titanic.csv", "Age ~ Survived"),
  case("coimbra.csv", "Glucose ~ Classification", level = 0.99),
  drawn(4, 5), drawn(12, 7, alternative = "less"), drawn(49, 30, level = 0.8, mu = 0.5),
  drawn(50, 8), drawn(15, 11, 0), drawn(9, 9, paired = TRUE), list(x = draw(30), mu = 1),
  drawn(25, 25, paired = TRUE, alternative = "greater"), drawn(30, 30, 0, paired = TRUE)
)

store(lapply(c(common, list(
  on_mixed("y ~ b", equal_var = TRUE), case("mtcars.csv", "mpg ~ am", equal_var = TRUE, mu = -5),
  case("cookie_cats.csv.gz", "sum_gamerounds ~ version"), drawn(1, 6, equal_var = TRUE),
  drawn(2, 2), drawn(3, 20, equal_var = TRUE, level = 0.999)
)), t_case), "classical_t")

store(lapply(c(common, list(
  on_mixed("k ~ b", correct = FALSE), drawn(20, 20, exact = FALSE), drawn(3, 3), drawn(1, 4),
  drawn(70, 60, 7, exact = TRUE), list(x = draw(90, 7), mu = 1.5, exact = TRUE),
  list(x = draw(4)), list(x = draw(60), correct = FALSE, alternative = "less")
)), rank_case), "classical_ranks")

count_case <- function(test) function(call) {
  counts <- call[c("x", "n")]
  if (!is.null(call$formula)) {
    groups <- lapply(samples(call), function(y) y == tail(sort(unique(unlist(samples(call)))), 1))
    counts <- list(sapply(groups, sum), lengths(groups))
  }
  found <- suppressWarnings(do.call(test, c(lapply(unname(counts), as.vector), r_options(call))))
  shares <- found$estimate
  estimate <- if (length(shares) == 1) shares else if (!is.null(found$conf.int)) -diff(shares)
  list(call = call, glance = figures(found, estimate), shares = values(shares))
}

counts <- function(x, n, ...) list(x = x, n = n, ...)
single <- list(
  counts(0, 20), counts(20, 20), counts(10, 20), counts(7, 20, p = 0.33), counts(682, 925, p = 0.75),
  counts(3, 40, p = 0.2, alternative = "less"), counts(1, 1), counts(44700, 90189),
  counts(12, 30, p = 0.25, alternative = "greater", level = 0.9), counts(2, 1e6, p = 1e-5),
  counts(300900, 1e6, p = 0.3), counts(5, 15, p = 0.1, level = 0.99), on_mixed("event ~ 1", p = 0.4)
)

store(lapply(c(single, list(
  counts(15, 50, correct = FALSE), counts(0, 20, correct = FALSE), counts(c(15, 25), c(50, 50)),
  counts(c(10, 100), c(1e6, 1e6)), counts(c(0, 6), c(20, 20)), counts(c(10, 11), c(30, 32)),
  counts(c(19, 1), c(20, 21), level = 0.99), counts(c(15, 25), c(50, 60), alternative = "less"),
  counts(c(15, 25), c(50, 60), alternative = "greater", correct = FALSE),
  counts(c(83, 90, 129, 70), c(86, 93, 136, 82)), counts(c(15, 25), c(50, 60), p = c(0.4, 0.5)),
  counts(c(5, 9, 20), c(30, 30, 40), p = c(0.2, 0.3, 0.4)), on_mixed("event ~ b"),
  on_mixed("flag ~ a"), case("house_votes", "V2 ~ Class"), case("titanic.csv", "Survived ~ Sex"),
  case("cookie_cats.csv.gz", "retention_7 ~ version", correct = FALSE)
)), count_case(prop.test)), "classical_prop")

store(lapply(c(single, list(counts(0, 5, p = 0), counts(4, 5, p = 1), counts(3, 9, p = 0.4))),
             count_case(binom.test)), "classical_binom")
