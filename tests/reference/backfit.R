# The gam package, fully converged. Its splines stop within about 0.001 of the df that is asked for,
# so `achieved` is the formula with the df that they have.
source("common.R")
suppressMessages(library(gam))

backfit_case <- function(case) {
  data <- table_named(case$data)
  formula <- as.formula(gsub(", scale = FALSE", "", case$formula))
  data <- data[rows <- which(complete.cases(data[all.vars(formula)])), ]
  name <- switch(if (is.null(case$family)) "gaussian" else case$family,
                 gamma = "Gamma", inverse_gaussian = "inverse.gaussian",
                 negative_binomial = MASS::negative.binomial, gaussian = "gaussian", case$family)
  family <- do.call(name, case[intersect(names(case), c("link", "theta"))])
  control <- gam.control(epsilon = 1e-22, bf.epsilon = 1e-22, maxit = 100, bf.maxit = 500)
  arguments <- list(formula, data = data, family = family, control = control)
  if (!is.null(case$weights)) arguments$weights <- str2lang(case$weights)
  fit <- suppressWarnings(do.call("gam", arguments))
  dispersion <- if (!is.null(case$theta)) 1
  summed <- summary(fit, dispersion = dispersion)
  tests <- summed$anova[names(fit$nl.df), ]
  achieved <- case$formula
  for (term in grep("^s\\(", names(fit$nl.df), value = TRUE)) {
    exact <- sprintf("s(%s, %.13f)", deparse(str2lang(term)[[2]]), fit$nl.df[[term]] + 1)
    achieved <- sub(term, exact, achieved, fixed = TRUE)
  }
  shown <- unique(round(seq(1, nrow(data), length.out = 20)))
  link <- predict(fit, se.fit = TRUE, dispersion = summed$dispersion)
  columns <- intersect(all.vars(formula[[3]]), names(Filter(is.double, data)))
  new <- data[shown, ]
  new[columns] <- lapply(columns, function(x) 0.9 * new[[x]] + 0.1 * mean(data[[x]]))
  list(call = case, achieved = achieved, rows = rows[shown] - 1, moved = I(columns),
       new = as.list(new[columns]), predicted = values(predict(fit, new, type = "response")),
       eta = values(link$fit[shown]), std_error = values(link$se.fit[shown]),
       coefficients = as.list(coef(fit)),
       smooths = list(term = I(names(fit$nl.df)), edf = values(fit$nl.df),
                      statistic = values(tests[[2]]), p_value = values(tests[[3]])),
       glance = list(deviance = fit$deviance, df_residual = fit$df.residual, aic = fit$aic,
                     dispersion = summed$dispersion[[1]]))
}

# There is no lo() of degree 2, on which version 1.22.1 stops or crashes.
store(lapply(list(
  on_mixed("y ~ s(x)"),
  on_mixed("y ~ s(x, 3) + s(z, df = 6) + a + b", weights = "w"),
  on_mixed("y ~ s(gappy, 2.5) + s(y2) + s(trials, 3) + x * a"),
  on_mixed("y ~ lo(x) + lo(z, span = 0.3) + a"),
  # Where rows tie at a cut of the k-d tree, the package parts them otherwise than loess does.
  on_mixed("y ~ lo(y2, cost, span = 0.6, scale = FALSE) + b"),
  on_mixed("y ~ s(z) + lo(x, span = 0.7)", weights = "w"),
  on_mixed("event ~ s(x) + s(z, 3) + a", family = "binomial"),
  on_mixed("event ~ lo(x, span = 0.8) + lo(z, span = 0.8)", family = "binomial", link = "probit"),
  on_mixed("cbind(successes, trials - successes) ~ s(x, 5) + z", family = "quasibinomial"),
  on_mixed("count ~ s(x) + lo(z) + offset(log(exposure))", family = "poisson"),
  on_mixed("burst ~ s(x, 3) + s(z, 3)", family = "quasipoisson"),
  on_mixed("burst ~ s(x, 3) + a", family = "negative_binomial", theta = 1.5),
  on_mixed("cost ~ s(x) + s(z)", family = "gamma"),
  on_mixed("cost ~ s(x, 3) + b", family = "inverse_gaussian", link = "log"),
  case("penguins", "body_mass_g ~ s(flipper_length_mm) + s(bill_length_mm) + s(bill_depth_mm) + sex"),
  case("penguins", "body_mass_g ~ lo(flipper_length_mm) + lo(bill_length_mm) + species"),
  case("penguins", "sex ~ s(body_mass_g, 3) + s(bill_depth_mm, 3)", family = "binomial"),
  case("mtcars.csv", "mpg ~ s(wt) + s(hp, 3) + s(disp, 3)"),
  case("coimbra.csv", "I(Classification - 1) ~ s(Age) + s(Glucose, 2) + Resistin", family = "binomial"),
  # The package rounds a smoothed variable to six digits, and Ingreso has more.
  case("insurance.csv", "Seguro ~ s(Edad) + s(Educ) + s(floor(Ingreso), 5) + EstCiv",
       family = "binomial"),
  case("titanic.csv", "Survived ~ s(Age, 6) + lo(Fare) + Sex", family = "binomial")
), backfit_case), "backfit")

# predict.Gam searches for the df again, so a spline's new points are checked with smooth.spline.
spline_case <- function(case) {
  data <- na.omit(table_named(case$data)[c(case$x, case$y)])
  fit <- smooth.spline(data[[1]], data[[2]], df = case$df + 1,
                       control.spar = list(tol = 1e-12, eps = 1e-14))
  at <- min(data[[1]]) + diff(range(data[[1]])) * seq(-0.3, 1.3, length.out = 14)
  list(call = case, df = fit$df - 1, at = at, predicted = predict(fit, at)$y)
}

store(lapply(list(
  list(data = "mixed", x = "x", y = "y", df = 4),
  list(data = "mixed", x = "trials", y = "successes", df = 9),
  list(data = "penguins", x = "bill_length_mm", y = "body_mass_g", df = 20),
  list(data = "cars.csv", x = "speed", y = "dist", df = 2)
), spline_case), "backfit_spline")
