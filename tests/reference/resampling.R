# Leave-one-out predictions, each from a fit that R makes afresh without that row.
source("common.R")
suppressMessages({ library(MASS); library(splines) })

cases <- list(
  on_mixed("y ~ ns(z, 4) + poly(x, 2) + a + gappy"), on_mixed("y ~ x * b", weights = "w"),
  on_mixed("y ~ x + z + k + a + b + flag + exposure", step = TRUE),
  on_mixed("count ~ x + a + offset(log(exposure))", family = "poisson"),
  on_mixed("event ~ x + bs(z, 4) + b", family = "binomial"),
  case("mtcars.csv", "mpg ~ .", step = TRUE)
)

store(lapply(cases, function(case) {
  data <- table_named(case$data)
  data <- data[names(fitted(fit_case(case, data))), ]
  held_out <- vapply(seq_len(nrow(data)), function(i) {
    fit <- fit_case(case, data[-i, ])
    if (isTRUE(case$step)) fit <- stepAIC(fit, direction = "both", trace = 0)
    suppressWarnings(predict(fit, data[i, ], type = "response"))
  }, 0)
  list(call = case, held_out = values(held_out))
}), "resampling")
