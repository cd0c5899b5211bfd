# lm and glm: coefficients, intervals, likelihoods, predictions, residuals and robust errors.
source("common.R")
suppressMessages({ library(MASS); library(splines); library(sandwich) })

cases <- list(
  on_mixed("y ~ x + z + a * b"), on_mixed("y ~ x * a + g", weights = "w"),
  on_mixed("y ~ x + a", weights = "w0"), on_mixed("y ~ 0 + x + z"), on_mixed("y ~ 1"),
  on_mixed("y ~ a + x - 1", weights = "1/z^2"), on_mixed("log(cost) ~ ns(z, 3) + gappy + h"),
  on_mixed("y ~ x + z + I(x - 2 * z) + a"), on_mixed("y ~ a:b + poly(z, 3)"),
  on_mixed("y ~ x + offset(z / 4)"), on_mixed("flag ~ x + b"),
  case("penguins", "body_mass_g ~ flipper_length_mm * species + sex + year"),
  case("penguins", "bill_length_mm ~ species * island"),
  case("wine", "Alcohol ~ . - cultivar"),
  case("biomasa.txt", "BIO ~ SAL + PH + K + `NA` + ZN + Loc"),
  case("mall_customers.csv", "`Spending Score (1-100)` ~ Gender * Age + log(`Annual Income (k$)`)"),
  case("titanic.csv", "log1p(Fare) ~ factor(Pclass) * Sex + bs(Age, 4) + Embarked"),
  on_mixed("y ~ x + a", family = "gaussian"), on_mixed("y ~ x + b", family = "gaussian", weights = "w"),
  on_mixed("cost ~ x + a", family = "gaussian", link = "log"),
  on_mixed("cost ~ x + a", family = "gaussian", link = "inverse"),
  on_mixed("event ~ x + z + a * b", family = "binomial"),
  on_mixed("event ~ x + gappy + h", family = "binomial", weights = "w0"),
  on_mixed("event ~ x + I(2 * x) + g", family = "binomial"),
  on_mixed("b ~ y + offset(x / 2)", family = "binomial"), on_mixed("flag ~ 0 + x", family = "binomial"),
  on_mixed("event ~ x + a", family = "binomial", link = "probit"),
  on_mixed("event ~ x + a", family = "binomial", link = "cloglog"),
  on_mixed("event ~ x + a", family = "binomial", link = "cauchit"),
  on_mixed("rare ~ x + b", family = "binomial", link = "log", start = c(-1.5, 0, 0)),
  on_mixed("cbind(successes, trials - successes) ~ x + z + a", family = "binomial"),
  on_mixed("cbind(successes, trials - successes) ~ x + b", family = "binomial", weights = "k"),
  on_mixed("I(successes/trials) ~ x + z + a", family = "binomial", weights = "trials"),
  on_mixed("cbind(successes, trials - successes) ~ x + z + a", family = "quasibinomial"),
  on_mixed("count ~ x + z + a + offset(log(exposure))", family = "poisson"),
  on_mixed("count ~ x * b", family = "poisson", weights = "k"),
  on_mixed("count ~ exposure + b", family = "poisson", link = "sqrt"),
  on_mixed("count ~ exposure + b", family = "poisson", link = "identity", start = c(1, 3, 0)),
  on_mixed("burst ~ x + z + a", family = "quasipoisson"),
  on_mixed("burst ~ x + z + a", family = "negative_binomial"),
  on_mixed("burst ~ x + offset(log(exposure))", family = "negative_binomial", weights = "k"),
  on_mixed("burst ~ x + b", family = "negative_binomial", link = "sqrt"),
  on_mixed("cost ~ x + z + a", family = "gamma"),
  on_mixed("cost ~ x + z + a", family = "gamma", link = "log", weights = "w"),
  on_mixed("cost ~ x + b", family = "gamma", link = "identity"),
  on_mixed("cost ~ x + b", family = "inverse_gaussian", start = c(0.1, 0, 0)),
  on_mixed("cost ~ x + b", family = "inverse_gaussian", link = "log", weights = "w"),
  case("penguins", "sex ~ body_mass_g + bill_depth_mm + species", family = "binomial"),
  case("titanic.csv", "Survived ~ factor(Pclass) * Sex + Age + SibSp", family = "binomial"),
  case("german_credit.csv", "I(risk == 2) ~ .", family = "binomial"),
  case("insurance.csv", "Seguro ~ Edad + Educ + factor(Salud) + Ingreso", family = "binomial",
       link = "probit"),
  case("InsectSprays.csv", "count ~ spray", family = "poisson"),
  case("polyps.csv", "number ~ treat + age", family = "negative_binomial"),
  case("cars.csv", "dist ~ speed", family = "gamma", link = "log")
)

padded <- function(x, fit) values(x[names(coef(fit))])
errors <- function(covariance, fit) padded(sqrt(diag(covariance)), fit)

store(lapply(cases, function(case) {
  data <- table_named(case$data)
  fit <- fit_case(case, data)
  case$start <- NULL
  linear <- is.null(case$family)
  table <- coef(summary(fit))
  column <- function(j) padded(setNames(table[, j], rownames(table)), fit)
  # R's profile fails on a few fits: aliased ones, and those whose refits need starting values.
  limits <- tryCatch(matrix(suppressWarnings(suppressMessages(confint(fit))), ncol = 2),
                     error = function(error) message("no interval for ", case$formula))
  weights <- if (is.null(weights(fit))) rep(1, length(fitted(fit))) else weights(fit)
  rows <- head(names(fitted(fit))[weights > 0], 6)
  at <- function(x) values(x[rows])
  new <- data[rows, ]
  result <- list(
    call = case, terms = I(names(coef(fit))), estimate = values(coef(fit)), std_error = column(2),
    statistic = column(3), p_value = column(4), rows = values(as.integer(rows)),
    glance = list(n = sum(weights > 0), n_dropped = length(fit$na.action), deviance = deviance(fit),
                  df_residual = df.residual(fit), log_lik = c(logLik(fit)), aic = AIC(fit)),
    augment = list(fitted = at(fitted(fit)), residual = at(residuals(fit, "response")),
                   pearson_residual = at(residuals(fit, "pearson")), leverage = at(hatvalues(fit)),
                   std_residual = at(rstandard(fit)), cooks_distance = at(cooks.distance(fit)))
  )
  if (!is.null(limits)) {
    result <- c(result, list(conf_low = values(limits[, 1]), conf_high = values(limits[, 2])))
  }
  if (all(weights > 0)) result$glance$bic <- BIC(fit)
  if (!inherits(fit, "negbin")) result$augment$student_residual <- at(rstudent(fit))
  if (linear) {
    about <- summary(fit)
    result$glance$sigma <- about$sigma
    # R 4.2 counts an offset as explained variation.
    if (is.null(fit$offset) && !is.null(about$fstatistic)) {
      result$glance <- c(result$glance, r_squared = about$r.squared,
                         adj_r_squared = about$adj.r.squared, statistic = about$fstatistic[[1]])
    }
    for (kind in c("confidence", "prediction")) {
      band <- suppressWarnings(predict(fit, new, interval = kind, level = 0.9,
                                       weights = weights[match(rows, names(fitted(fit)))]))
      result[[kind]] <- list(estimate = values(band[, 1]), conf_low = values(band[, 2]),
                             conf_high = values(band[, 3]))
    }
  } else {
    mean <- suppressWarnings(predict(fit, new, type = "response", se.fit = TRUE))
    result$confidence <- list(estimate = values(mean$fit), std_error = values(mean$se.fit))
    result$glance <- c(result$glance, dispersion = summary(fit)$dispersion, df_null = fit$df.null)
    if (!inherits(fit, "negbin") || is.null(fit$offset)) result$glance$null_deviance <- fit$null.deviance
    if (inherits(fit, "negbin")) {
      result$glance <- c(result$glance, theta = fit$theta, theta_std_error = fit$SE.theta)
    }
    result$augment$deviance_residual <- at(residuals(fit, "deviance"))
    result$augment$working_residual <- at(residuals(fit, "working"))
  }
  # sandwich counts rows of zero weight as rows.
  if (case$data == "mixed" && all(weights > 0)) {
    result$robust <- sapply(paste0("HC", 0:3), function(type) errors(vcovHC(fit, type), fit),
                            simplify = FALSE)
    result$clustered <- errors(vcovCL(fit, data[names(fitted(fit)), "g"]), fit)
  }
  result
}), "fits")
