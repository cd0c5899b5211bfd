# stats::loess with exact statistics. `approximate` is the sigma of its default ones.
source("common.R")

loess_case <- function(case) {
  data <- table_named(case$data)
  options <- case[setdiff(names(case), c("data", "formula", "weights", "scale"))]
  arguments <- c(list(as.formula(case$formula), data = data), options)
  if (!is.null(case$weights)) arguments$weights <- str2lang(case$weights)
  arguments$normalize <- !identical(case$scale, FALSE)
  fit <- do.call("loess", c(arguments, statistics = "exact"))
  # New points lie between rows, and so within the data. They are stored as those rows' numbers.
  used <- as.integer(names(residuals(fit)))
  columns <- all.vars(as.formula(case$formula)[[3]])
  pairs <- matrix(used[round(seq(1, length(used), length.out = 24))], 2)
  new <- (1 - 1 / pi) * data[pairs[1, ], columns, drop = FALSE] +
    data[pairs[2, ], columns, drop = FALSE] / pi
  new[] <- Map(function(x, all) pmin(pmax(x, min(all[used])), max(all[used])), new, data[columns])
  found <- predict(fit, new, se = TRUE)
  shown <- unique(round(seq(1, length(used), length.out = 25)))
  list(call = case, pairs = t(pairs) - 1, rows = used[shown] - 1,
       fitted = values(fitted(fit)[shown]), robust_weight = values(fit$robust[shown]),
       estimate = values(found$fit), std_error = values(found$se.fit),
       glance = list(n = fit$n, edf = fit$trace.hat, enp = fit$enp, sigma = fit$s,
                     df_residual = found$df),
       approximate = do.call("loess", arguments)$s)
}

store(lapply(list(
  on_mixed("y ~ x"),
  on_mixed("y ~ z", span = 0.2, degree = 1),
  on_mixed("y ~ log(cost)", span = 1.8, weights = "w"),
  on_mixed("y ~ gappy", family = "symmetric", span = 0.5),
  on_mixed("cost ~ x", family = "symmetric", weights = "w", iterations = 7),
  on_mixed("y ~ x", degree = 0, span = 0.3, surface = "direct"),
  on_mixed("y ~ x * z"),
  on_mixed("y ~ x + z", span = 0.25, degree = 1, scale = FALSE),
  on_mixed("y ~ x + count", span = 0.4, weights = "w", surface = "direct"),
  on_mixed("cost ~ x + z", family = "symmetric", surface = "direct"),
  on_mixed("y ~ x + z + gappy", span = 0.6),
  on_mixed("y ~ x + z + y2 + exposure", degree = 1),
  on_mixed("y ~ x + z + y2 + exposure", span = 2),
  case("penguins", "body_mass_g ~ flipper_length_mm"),
  case("penguins", "bill_depth_mm ~ bill_length_mm", span = 0.15),
  case("penguins", "body_mass_g ~ bill_length_mm + bill_depth_mm", span = 0.3,
       family = "symmetric"),
  case("penguins", "body_mass_g ~ bill_length_mm + bill_depth_mm + flipper_length_mm"),
  case("cars.csv", "dist ~ speed"),
  case("cars.csv", "dist ~ speed", span = 0.5, degree = 1, surface = "direct"),
  case("mtcars.csv", "mpg ~ wt + hp"),
  case("biomasa.txt", "BIO ~ PH + K", degree = 1),
  case("coimbra.csv", "HOMA ~ Insulin + Glucose", family = "symmetric"),
  case("titanic.csv", "Age ~ Fare", span = 0.4)
), loess_case), "loess")
