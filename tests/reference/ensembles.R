# Bagging, with R's own fits to betahat's bootstrap samples, and votes among R's fits.
# `python` must be one that has betahat.
source("common.R")
suppressMessages({ library(MASS); library(splines) })

fit_model <- function(case, data) {
  if (case$model %in% c("lda", "qda")) return(get(case$model)(as.formula(case$formula), data))
  fit <- fit_case(case, data)
  if (case$model == "step") stepAIC(fit, direction = "both", trace = 0) else fit
}

# A column for each class, or one column of numbers.
answers <- function(case, fit, data) {
  if (case$model %in% c("lda", "qda")) return(predict(fit, data)$posterior)
  mean <- suppressWarnings(predict(fit, data, type = "response"))
  if (identical(case$family, "binomial")) cbind(1 - mean, mean) else cbind(mean)
}

complete <- function(name, formulas) {
  data <- table_named(name)
  frames <- lapply(formulas, function(x) model.frame(as.formula(x), data, na.action = na.pass))
  droplevels(data[Reduce(`&`, lapply(frames, complete.cases)), ])
}

shown <- function(x) values(t(head(x, 40)))

bagged <- list(
  on_mixed("y ~ ns(z, 4) + poly(x, 2) + a + gappy", model = "lm"),
  on_mixed("y ~ x * b", model = "lm", weights = "w"),
  on_mixed("y ~ x + z + k + a + b + flag + exposure", model = "step"),
  on_mixed("count ~ x + a + offset(log(exposure))", model = "glm", family = "poisson"),
  on_mixed("event ~ x + z + b", model = "glm", family = "binomial"),
  case("penguins", "species ~ bill_length_mm + body_mass_g + sex", model = "lda"),
  case("wine", "cultivar ~ .", model = "qda"),
  case("mtcars.csv", "mpg ~ wt + hp + qsec + drat + disp", model = "step"),
  case("coimbra.csv", "factor(Classification) ~ Age + BMI + Glucose + Resistin",
       model = "glm", family = "binomial")
)

store(lapply(bagged, function(case, bags = 12) {
  data <- complete(case$data, case$formula)
  n <- nrow(data)
  counts <- read.table(text = system2("python", c("ensembles_draws.py", n, bags), stdout = TRUE))
  y <- model.response(model.frame(as.formula(case$formula), data))
  weights <- if (is.null(case$weights)) rep(1, n) else data[[case$weights]]
  total <- outside <- times <- 0
  curve <- numeric(bags)
  for (bag in seq_len(bags)) {
    drawn <- unlist(counts[bag, ])
    found <- answers(case, fit_model(case, data[rep(seq_len(n), drawn), ]), data)
    total <- total + found
    outside <- outside + found * (drawn == 0)
    times <- times + (drawn == 0)
    loss <- if (ncol(found) == 1) (outside / times - y)^2 else
      max.col(outside, "first") != as.integer(factor(y))
    curve[bag] <- weighted.mean(loss[times > 0], weights[times > 0])
  }
  list(call = c(case, bags = bags), rows = values(head(as.integer(rownames(data)), 40)),
       mean = shown(total / bags), oob = shown(outside / times), curve = values(curve))
}), "ensembles_bagging")

member <- function(model, formula, ...) list(model = model, formula = formula, ...)
logistic <- function(formula, ...) member("glm", formula, family = "binomial", ...)
voted <- list(
  list(data = "mixed", weights = c(1, 1, 1, 1), members = list(
    logistic("event ~ x + z"), logistic("event ~ a + gappy", link = "probit"),
    member("lda", "event ~ y + k"), member("qda", "event ~ z + cost"))),
  list(data = "penguins", weights = c(2, 1, 1), members = list(
    member("lda", "species ~ body_mass_g"), member("qda", "species ~ bill_length_mm"),
    member("lda", "species ~ bill_depth_mm + sex"))),
  list(data = "mixed", weights = c(0.5, 3), members = list(
    member("lm", "cost ~ x + gappy"), member("glm", "cost ~ z + a", family = "gamma", link = "log")))
)

store(lapply(voted, function(case) {
  data <- complete(case$data, lapply(case$members, `[[`, "formula"))
  found <- lapply(case$members, function(x) answers(x, fit_model(x, table_named(case$data)), data))
  mean <- Reduce(`+`, Map(`*`, found, case$weights)) / sum(case$weights)
  ballots <- lapply(found, function(x) x == apply(x, 1, max))
  votes <- Reduce(`+`, Map(`*`, ballots, case$weights))
  leading <- votes == apply(votes, 1, max)
  c(case, list(rows = values(as.integer(rownames(data))), mean = values(t(mean)),
               majority = values(max.col(ifelse(leading, mean, -1), "first")),
               ties = sum(rowSums(leading) > 1)))
}), "ensembles_vote")

grid <- expand.grid(voters = c(1, 2, 5, 24, 25, 1000), error = c(0.01, 0.35, 0.5, 0.8))
store(Map(function(voters, error) {
  tie <- if (voters %% 2) 0 else dbinom(voters / 2, voters, error) / 2
  wrong <- pbinom(voters %/% 2, voters, error, lower.tail = FALSE) + tie
  list(voters = voters, error = error, wrong = wrong)
}, grid$voters, grid$error), "ensembles_majority")
