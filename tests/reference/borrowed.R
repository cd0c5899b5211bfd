# class::knn and e1071::svm, fitted to two rows in three and asked about the third.
source("common.R")

# A column for every level. `numeric` marks the columns that are standardised.
prepared <- function(case) {
  frame <- model.frame(as.formula(case$formula), table_named(case$data), na.action = na.pass)
  rows <- which(complete.cases(frame))
  factors <- Filter(is.factor, frame[-1])
  x <- model.matrix(terms(frame), frame, lapply(factors, contrasts, contrasts = FALSE))
  term <- attr(x, "assign")
  numeric <- !attr(terms(frame), "term.labels")[term[-1]] %in% names(factors)
  y <- if (identical(case$task, "classification")) factor(frame[[1]]) else frame[[1]]
  list(x = x[, -1], y = y, numeric = numeric, train = rows[rows %% 3 != 0],
       test = head(rows[rows %% 3 == 0], 60))
}

knn_case <- function(case) with(prepared(case), {
  z <- scale(x, colMeans(x[train, ]) * numeric, ifelse(numeric, apply(x[train, ], 2, sd), 1))
  runs <- lapply(1:30, function(i) class::knn(z[train, ], z[test, ], y[train], case$k, prob = TRUE))
  labels <- sapply(runs, as.character)
  # R settles a tied vote at random, which leaves no label to compare.
  settled <- apply(labels, 1, function(row) if (all(row == row[1])) row[1] else NA)
  list(call = case, train = train - 1, test = test - 1, predicted = settled,
       share = values(attr(runs[[1]], "prob")))
})

svm_case <- function(case) with(prepared(case), {
  options <- case[setdiff(names(case), c("data", "formula", "task", "scale"))]
  options$scale <- numeric & !identical(case$scale, FALSE)
  fit <- do.call(e1071::svm, c(list(x[train, ], y[train], tolerance = 1e-10), options))
  found <- predict(fit, x[test, ], decision.values = TRUE)
  decisions <- attr(found, "decision.values")
  list(call = case, train = train - 1, test = test - 1, predicted = values(found),
       n_support = fit$tot.nSV,
       decisions = if (is.factor(y)) as.list(as.data.frame(decisions)))
})

set.seed(1)
classes <- function(...) case(..., task = "classification")
store(lapply(list(
  case("penguins", "species ~ bill_length_mm + bill_depth_mm + body_mass_g", k = 5),
  case("penguins", "sex ~ .", k = 4),
  case("mixed", "a ~ x + y + b + log(cost) + gappy", k = 7),
  case("mixed", "b ~ a + h", k = 3),
  case("house_votes", "Class ~ .", k = 5),
  classes("coimbra.csv", "Classification ~ .", k = 1)
), knn_case), "borrowed_knn")

store(lapply(list(
  case("penguins", "species ~ ."),
  case("penguins", "sex ~ bill_depth_mm + body_mass_g + species", kernel = "linear", cost = 3),
  case("penguins", "body_mass_g ~ flipper_length_mm + bill_length_mm + sex"),
  case("mixed", "b ~ x + y + gappy", kernel = "polynomial", degree = 2, coef0 = 1),
  case("mixed", "y ~ x + z + a", kernel = "sigmoid", gamma = 0.02, epsilon = 0.3),
  case("mixed", "y ~ x + z", scale = FALSE, cost = 2),
  case("house_votes", "Class ~ ."),
  classes("coimbra.csv", "Classification ~ .", cost = 10, gamma = 0.05),
  case("cars.csv", "dist ~ speed + I(speed^2)"),
  case("mtcars.csv", "mpg ~ wt + hp + qsec")
), svm_case), "borrowed_svm")
