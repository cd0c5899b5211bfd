# Stepwise selection by MASS::stepAIC: the terms moved, in order, and the final model.
source("common.R")
suppressMessages({ library(MASS); library(splines) })

many <- "x + z + k + a + b + g + flag + w + exposure + zeros"
cases <- list(
  on_mixed(paste("y ~", many)), on_mixed(paste("y ~", many), weights = "trials", criterion = "bic"),
  on_mixed("y ~ (x + z + a + b + flag)^3", direction = "backward"),
  on_mixed("y ~ 1", scope = "~ (x + z + a + b + k)^2", direction = "forward"),
  on_mixed("y2 ~ k + g", scope = "~ k + g + ns(z, 3) * b + x * a"),
  on_mixed("y ~ x + z + a + b", scope = "~ .^2"), on_mixed(paste("y ~", many), keep = "g + k"),
  on_mixed("y ~ x + z + I(x + z) + k + a"), on_mixed("y ~ 0 + x + z + k + w"),
  on_mixed("y ~ a / x + b / z + k"), on_mixed("y ~ x + k + w + offset(z / 9)"),
  case("wine", "Alcohol ~ ."), case("wine", "Prolina ~ .", criterion = "bic"),
  case("mtcars.csv", "mpg ~ ."), case("mtcars.csv", "mpg ~ wt", scope = "~ (wt + hp + qsec + factor(cyl))^2"),
  case("coimbra.csv", "Leptin ~ ."), case("biomasa.txt", "BIO ~ Loc * Type + PH + K + ZN + CU + SAL"),
  on_mixed(paste("event ~", many), family = "binomial"),
  on_mixed("event ~ 1", family = "binomial", link = "probit", scope = "~ (x + z + a + b)^2"),
  on_mixed("cbind(successes, trials - successes) ~ x * a + z * b + k", family = "binomial"),
  on_mixed("count ~ x * a + z + b + k + g + offset(log(exposure))", family = "poisson", criterion = "bic"),
  on_mixed("burst ~ x + z + a + b + k + flag", family = "negative_binomial"),
  on_mixed("cost ~ x + z + a + b + k + flag", family = "gamma", link = "log"),
  case("coimbra.csv", "I(Classification == 2) ~ .", family = "binomial"),
  case("german_credit.csv", "I(risk == 2) ~ .", family = "binomial"),
  case("insurance.csv", "Seguro ~ .", family = "binomial", criterion = "bic")
)

store(lapply(cases, function(case) {
  fit <- fit_case(case)
  fit$call$start <- NULL
  scope <- list(upper = if (is.null(case$scope)) formula(fit) else as.formula(case$scope),
                lower = as.formula(paste("~", if (is.null(case$keep)) 1 else case$keep)))
  chosen <- suppressWarnings(stepAIC(
    fit, scope, direction = if (is.null(case$direction)) "both" else case$direction, trace = 0,
    k = if (is.null(case$criterion)) 2 else log(nobs(fit))
  ))
  list(call = case, moves = I(as.character(chosen$anova$Step[-1])), terms = I(labels(terms(chosen))),
       estimate = values(coef(chosen)), names = I(names(coef(chosen))), aic = AIC(chosen))
}), "step")
