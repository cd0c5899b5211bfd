source("common.R")
suppressMessages({library(MASS); library(e1071)})

by_row <- function(x) I(lapply(seq_len(nrow(x)), function(i) values(x[i, ])))

# The complete rows, and about ten of them whose results are stored.
prepared <- function(case) {
  formula <- as.formula(case$formula)
  frame <- model.frame(formula, table_named(case$data))
  data <- table_named(case$data)[rownames(frame), ]
  response <- all.vars(formula)[1]
  data[[response]] <- factor(data[[response]])
  shown <- unique(round(seq(1, nrow(data), length.out = 10)))
  list(formula = formula, data = data, y = data[[response]], shown = shown,
       rows = values(as.integer(rownames(data))[shown] - 1))
}

box_m <- function(x, y) {
  df <- table(y) - 1
  each <- lapply(split(as.data.frame(x), y), cov)
  pooled <- Reduce(`+`, Map(`*`, each, df)) / sum(df)
  log_det <- function(s) as.numeric(determinant(s)$modulus)
  m <- sum(df) * log_det(pooled) - sum(df * sapply(each, log_det))
  p <- ncol(x)
  k <- nlevels(y)
  statistic <- m * (1 - (sum(1 / df) - 1 / sum(df)) * (2 * p^2 + 3 * p - 1) / (6 * (p + 1) * (k - 1)))
  list(box_m = m, statistic = statistic,
       p_value = pchisq(statistic, (k - 1) * p * (p + 1) / 2, lower.tail = FALSE))
}

discriminate <- function(method, case) {
  it <- prepared(case)
  arguments <- list(it$formula, data = it$data)
  arguments$prior <- case$priors
  fit <- suppressWarnings(do.call(method, arguments))
  found <- predict(fit, it$data)
  held <- suppressWarnings(do.call(method, c(arguments, CV = TRUE)))
  right <- function(posterior) sum(max.col(posterior, "first") == as.integer(it$y))
  out <- list(call = case, rows = it$rows, priors = values(fit$prior), means = by_row(fit$means),
              posterior = by_row(found$posterior[it$shown, ]), right = right(found$posterior),
              held_out = by_row(held$posterior[it$shown, ]), right_held_out = right(held$posterior))
  if (method == "lda") {
    return(c(out, list(scaling = by_row(fit$scaling), svd = values(fit$svd),
                       scores = by_row(found$x[it$shown, , drop = FALSE]))))
  }
  frame <- model.frame(it$formula, it$data)
  if (all(sapply(frame[-1], is.numeric))) {
    out$check <- box_m(model.matrix(it$formula, frame)[, -1, drop = FALSE], it$y)
  }
  out
}

size <- "species ~ bill_length_mm + bill_depth_mm + flipper_length_mm + body_mass_g"
both <- list(
  on_mixed("a ~ y + x + log(cost) + b + gappy"),
  on_mixed("event ~ x * z + flag", priors = c(0.2, 0.8)),
  on_mixed("b ~ y"),
  case("penguins", size),
  case("penguins", paste(size, "+ sex"), priors = c(0.2, 0.5, 0.3)),
  case("wine", "cultivar ~ ."),
  case("house_votes", "Class ~ V1 + V2 + V3 + V10"),
  case("coimbra.csv", "Classification ~ ."),
  case("titanic.csv", "Survived ~ Age + Fare + Sex + factor(Pclass)")
)
linear <- list(
  case("penguins", paste(size, "+ island")),
  on_mixed("a ~ x + z + I(x - 3 * z) + y"),
  on_mixed("h ~ x + g"),
  case("german_credit.csv", "risk ~ .")
)
store(lapply(c(both, linear), discriminate, method = "lda"), "discriminants_lda")
store(lapply(both, discriminate, method = "qda"), "discriminants_qda")

naive <- function(case) {
  it <- prepared(case)
  fit <- naiveBayes(it$formula, it$data, laplace = case$laplace)
  list(call = case, rows = it$rows, right = sum(predict(fit, it$data) == it$y),
       posterior = by_row(predict(fit, it$data[it$shown, ], type = "raw")))
}
store(lapply(list(
  on_mixed("a ~ y + x + b + gappy + g", laplace = 0),
  on_mixed("event ~ z + h + flag", laplace = 0),
  on_mixed("event ~ z + h + g", laplace = 2.5),
  case("penguins", "species ~ .", laplace = 0),
  case("penguins", "species ~ .", laplace = 1),
  case("wine", "cultivar ~ .", laplace = 1),
  case("house_votes", "Class ~ .", laplace = 1),
  case("german_credit.csv", "risk ~ .", laplace = 1)
), naive), "discriminants_naive_bayes")
