# The tests behind check(), from stats, lmtest and car.
source("common.R")
suppressMessages({ library(car); library(lmtest); library(splines) })

cases <- list(
  on_mixed("y ~ x + z + a * b"), on_mixed("y2 ~ x + I(x^2) + g"), on_mixed("cost ~ ns(z, 3) + gappy + h"),
  on_mixed("y ~ x + z + b", weights = "w"), on_mixed("y ~ x + z + I(x + z) + k"),
  case("penguins", "body_mass_g ~ flipper_length_mm + bill_length_mm + species + sex"),
  case("wine", "Alcohol ~ Prolina + Flavonoides + OD280 + factor(cultivar)"),
  case("biomasa.txt", "BIO ~ SAL + PH + K + ZN + Loc"), case("mtcars.csv", "mpg ~ wt + hp + disp + factor(cyl)"),
  case("cars.csv", "dist ~ speed"), case("InsectSprays.csv", "count ~ spray"),
  case("polyps.csv", "log(number) ~ treat + age"), case("coimbra.csv", "Glucose ~ Age + BMI + Insulin + HOMA"),
  case("insurance.csv", "Ingreso ~ Edad + Educ + factor(Salud)"),
  on_mixed("event ~ x + z + a", family = "binomial"), on_mixed("burst ~ x + z + a", family = "quasipoisson"),
  on_mixed("count ~ x + z + a + b + offset(log(exposure))", family = "poisson"),
  on_mixed("cost ~ x + z + b", family = "gamma", link = "log"),
  case("titanic.csv", "Survived ~ factor(Pclass) + Sex + Age + Fare", family = "binomial")
)

test <- function(result) list(statistic = result$statistic[[1]], p_value = result$p.value[[1]])

hosmer_lemeshow <- function(fit) {
  group <- cut(fitted(fit), unique(quantile(fitted(fit), 0:10 / 10)), include.lowest = TRUE)
  observed <- rowsum(cbind(fit$y, 1 - fit$y), group)
  expected <- rowsum(cbind(fitted(fit), 1 - fitted(fit)), group)
  statistic <- sum((observed - expected)^2 / expected)
  list(statistic = statistic, p_value = pchisq(statistic, nlevels(group) - 2, lower.tail = FALSE))
}

checked <- lapply(cases, function(case) {
  fit <- fit_case(case)
  outlier <- outlierTest(fit, cutoff = Inf, n.max = 1)
  tests <- list(
    outliers = list(statistic = outlier$rstudent[[1]], p_value = min(1, outlier$bonf.p[[1]], na.rm = TRUE)),
    leverage = list(statistic = max(hatvalues(fit))), influence = list(statistic = max(cooks.distance(fit)))
  )
  if (identical(case$family, "quasipoisson")) tests$outliers <- NULL
  # car takes the normal distribution even where the dispersion is estimated.
  if (identical(case$family, "gamma")) tests$outliers$p_value <- NULL
  if (is.null(case$family)) {
    tests$normality <- test(shapiro.test(residuals(fit, "pearson")))
    if (is.null(case$weights) && !anyNA(coef(fit))) {
      tests$constant_variance <- test(bptest(fit))
      tests$independence <- test(dwtest(fit, iterations = 200))
      if (case$data != "InsectSprays.csv") tests$linearity <- test(resettest(fit))
    }
  } else if (case$family == "binomial") {
    tests$calibration <- hosmer_lemeshow(fit)
  } else if (case$family == "poisson") {
    pearson <- sum(residuals(fit, "pearson")^2)
    tests$overdispersion <- list(statistic = pearson, p_value = pchisq(pearson, df.residual(fit), lower.tail = FALSE))
  }
  result <- list(call = case, tests = tests, influential = as.integer(names(which.max(cooks.distance(fit)))))
  if (length(labels(terms(fit))) > 1 && !anyNA(coef(fit))) {
    result$vif <- values(as.matrix(suppressMessages(vif(fit)))[, 1])
  }
  result
})
store(checked, "checks")

set.seed(2)
store(lapply(c(3, 4, 5, 6, 11, 12, 30, 60), function(n) {
  y <- round(rexp(n), 3)
  x <- round(cumsum(rnorm(n)), 3)
  result <- list(x = values(x), y = values(y), shapiro = test(shapiro.test(y)))
  if (n > 4) result$durbin_watson <- test(dwtest(y ~ x, iterations = 200))
  result
}), "small_samples")
