# mgcv's fits: predictions with their errors, degrees of freedom and tests.
source("common.R")
suppressMessages(library(mgcv))

calls <- list(
  on_mixed("y ~ s(x) + s(z) + a"),
  on_mixed("y ~ s(x, k = 20, bs = 'cr') + s(gappy, k = 5) + b", weights = "w"),
  on_mixed("y ~ s(z, by = b) + b + s(z, by = x)"),
  on_mixed("y ~ te(x, z) + s(exposure)"),
  case("wine", "Alcohol ~ s(Prolina) + s(OD280)", method = "gcv"),
  case("penguins", "sex ~ s(body_mass_g)", family = "binomial", method = "gcv"),
  on_mixed("y ~ s(x, z, scale = FALSE)"),
  on_mixed("y ~ s(x, k = 6, fx = TRUE) + s(z)"),
  on_mixed("y ~ s(x) + s(z)", method = "gcv"),
  on_mixed("event ~ s(x) + s(z) + b", family = "binomial"),
  on_mixed("event ~ s(y) + s(z)", family = "binomial", link = "probit"),
  on_mixed("cbind(successes, trials - successes) ~ s(x) + s(y)", family = "binomial"),
  on_mixed("count ~ s(x) + s(z) + offset(log(exposure))", family = "poisson"),
  on_mixed("burst ~ s(x) + s(y)", family = "quasipoisson"),
  on_mixed("burst ~ s(x) + s(y)", family = "negative_binomial"),
  on_mixed("cost ~ s(x) + s(z)", family = "gamma", link = "log"),
  on_mixed("cost ~ s(y)", family = "inverse_gaussian", link = "log"),
  case("penguins", "body_mass_g ~ s(bill_length_mm) + s(bill_depth_mm) + s(flipper_length_mm) + sex"),
  case("penguins", "body_mass_g ~ s(bill_length_mm, by = species) + species"),
  case("penguins", "body_mass_g ~ s(bill_length_mm, bill_depth_mm, scale = FALSE)"),
  case("penguins", "sex ~ s(bill_depth_mm) + s(bill_length_mm)", family = "binomial"),
  case("wine", "Alcohol ~ s(Prolina) + s(OD280) + s(Magnesium)"),
  case("wine", "Prolina ~ te(Alcohol, Flavonoides, k = c(4, 6))", family = "gamma", link = "log"),
  case("cars.csv", "dist ~ s(speed)"),
  case("mtcars.csv", "mpg ~ s(disp) + s(hp) + wt"),
  case("biomasa.txt", "BIO ~ s(PH) + s(SAL, k = 5) + s(K)"),
  case("coimbra.csv", "I(Classification == 2) ~ s(Age) + s(Glucose) + s(BMI)", family = "binomial"),
  case("titanic.csv", "Survived ~ s(Age, by = Sex) + Sex + s(Fare)", family = "binomial"),
  case("german_credit.csv", "amount ~ s(duration) + s(age) + job", family = "gamma", link = "log"),
  case("insurance.csv", "Seguro ~ s(Edad) + s(Educ) + s(log1p(abs(Ingreso)))", family = "binomial"),
  case("insurance.csv", "Educ ~ s(Edad) + s(Ingreso)")
)

store(lapply(calls, function(call) {
  data <- table_named(call$data)
  link <- if (is.null(call$link)) list() else list(link = call$link)
  name <- switch(c(call$family, "gaussian")[1], gamma = "Gamma", negative_binomial = "nb",
                 inverse_gaussian = "inverse.gaussian", c(call$family, "gaussian")[1])
  # With more than 2,000 different values, mgcv would otherwise build its basis from a sample.
  formula <- sub("(s\\((log1p.abs.)?Ingreso\\)*)\\)$", "\\1, xt = list(max.knots = 4000))", call$formula)
  arguments <- list(as.formula(sub(", scale = FALSE", "", formula)), data = data,
                    family = do.call(name, link),
                    method = if (is.null(call$method)) "REML" else "GCV.Cp")
  if (!is.null(call$weights)) arguments$weights <- data[[call$weights]]
  fit <- do.call(gam, arguments)
  rows <- unique(round(seq(1, nrow(data), length.out = 40)))
  found <- predict(fit, data[rows, ], se.fit = TRUE)
  summary <- summary(fit)
  list(call = call, rows = values(rows), eta = values(found$fit), std_error = values(found$se.fit),
       coefficients = values(summary$p.coeff), coefficient_errors = values(summary$p.table[, 2]),
       edf = values(summary$edf), p_value = values(summary$s.pv), aic = AIC(fit),
       deviance = deviance(fit))
}), "gam")
