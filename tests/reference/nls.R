# Nonlinear least squares: nls.json, and nls_named.json for the self-starting curves.
source("common.R")

fully <- nls.control(maxiter = 1000, tol = 1e-10, warnOnly = TRUE, nDcentral = TRUE)
usual <- nls.control(maxiter = 200, nDcentral = TRUE)

fit_nls <- function(case, data, control = fully, start = case$start) {
  arguments <- list(as.formula(case$formula), data = data, start = start, control = control)
  if (!is.null(case$weights)) arguments$weights <- str2lang(case$weights)
  suppressWarnings(do.call("nls", arguments))
}

# R takes only steps that lower the sum of squares, and the last few digits do not show in that.
polished <- function(fit) {
  for (step in 1:200) fit$m$setPars(fit$m$getPars() + fit$m$incr())
  stopifnot(fit$m$conv() < 1e-8)
  fit
}

figures <- function(fit) {
  table <- coef(summary(fit))
  list(
    terms = I(rownames(table)),
    tidy = list(estimate = values(table[, 1]), std_error = values(table[, 2]),
                statistic = values(table[, 3])),
    p_value = values(table[, 4]),
    glance = list(sigma = sigma(fit), deviance = deviance(fit), df_residual = df.residual(fit),
                  log_lik = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
  )
}

# confint interpolates between a few refits. This solves for the limit near its answer.
exact_limit <- function(case, data, fit, name, near) {
  miss <- function(value) {
    # as.vector keeps a self-starting curve from supplying a gradient for the fixed parameter.
    fixed <- do.call(substitute, list(formula(fit)[[3]], setNames(list(value), name)))
    case$formula <- call("~", formula(fit)[[2]], call("as.vector", fixed))
    others <- as.list(coef(fit)[names(coef(fit)) != name])
    rise <- deviance(fit_nls(case, data, start = others)) - deviance(fit)
    sqrt(rise) / sigma(fit) - qt(0.975, df.residual(fit))
  }
  reach <- abs(near - coef(fit)[[name]])
  uniroot(miss, near + c(-0.03, 0.03) * reach, extendInt = "yes", tol = 1e-11 * reach)$root
}

answer <- function(case) {
  data <- table_named(case$data)
  fit <- polished(fit_nls(case, data))
  limits <- suppressMessages(confint(fit_nls(case, data, usual, as.list(coef(fit)))))
  exact <- limits
  for (name in rownames(limits)) for (side in 1:2) {
    exact[name, side] <- exact_limit(case, data, fit, name, limits[name, side])
  }
  sides <- function(x) list(conf_low = values(x[, 1]), conf_high = values(x[, 2]))
  # R predicts no standard errors, so these are by the delta method from its numerical gradient.
  place <- list2env(c(as.list(head(data, 3)), as.list(coef(fit))))
  curve <- numericDeriv(formula(fit)[[3]], names(coef(fit)), place, central = TRUE)
  slopes <- attr(curve, "gradient")
  c(list(call = case), figures(fit), list(
    confint = sides(limits), exact_confint = sides(exact),
    predict = list(estimate = values(curve),
                   std_error = values(sqrt(rowSums((slopes %*% vcov(fit)) * slopes))))
  ))
}

from <- function(data, formula, ..., weights = NULL) {
  Filter(Negate(is.null), case(data, formula, start = list(...), weights = weights))
}

store(lapply(list(
  from("mixed", "cost ~ p * exp(q * x + r * z)", p = 3, q = 0.1, r = 0.01),
  from("mixed", "count ~ p * exposure^q * exp(r * x)", p = 3, q = 1, r = 0.3, weights = "w"),
  from("mixed", "count ~ p * exposure^q", p = 3, q = 1, weights = "1 / exposure"),
  from("mixed", "successes/trials ~ plogis(p + q * x + r * (b == \"low\"))", p = 0.1, q = 0.5,
       r = -0.3, weights = "trials"),
  from("mixed", "event ~ pnorm(x, m, s)", m = 0.1, s = 2),
  from("mixed", "y ~ p + q * sinh(x/2) + r * log(z)", p = 3, q = 1, r = -1),
  from("penguins", "body_mass_g ~ a * (flipper_length_mm/200)^b", a = 4000, b = 2),
  from("penguins", "log(body_mass_g) ~ (a + m * (sex == \"male\")) * flipper_length_mm^b",
       a = 2, m = 0.02, b = 0.27),
  from("mtcars.csv", "mpg ~ a * exp(b * hp)", a = 35, b = -0.004),
  from("mtcars.csv", "mpg ~ a + b/(wt + c)", a = 1, b = 60, c = 0.5),
  from("mtcars.csv", "mpg ~ SSasymp(disp, Asym, R0, lrc)", Asym = 14, R0 = 50, lrc = -4.5),
  from("cars.csv", "dist ~ a * speed^b", a = 0.5, b = 1.5),
  from("biomasa.txt", "BIO ~ a * (PH/5)^b * exp(c * K/1000)", a = 1500, b = 1.5, c = -0.5)
), answer), "nls")

set.seed(7)
x <- round(seq(0.25, 12, length.out = 24), 2)
named <- function(curve, ...) {
  mean <- as.vector(eval(str2lang(curve), list(x = x, ...)))
  data <- data.frame(x, y = signif(mean + rnorm(24, sd = sd(mean) / 25), 4))
  formula <- paste("y ~", curve)
  own <- coef(nls(as.formula(formula), data))
  fit <- polished(fit_nls(list(formula = formula), data, start = as.list(own)))
  c(list(formula = formula, data = as.list(data)), figures(fit))
}
store(list(
  named("SSasymp(x, A, R, l)", A = 10, R = 90, l = -1),
  named("SSasympOff(x, A, l, c0)", A = 30, l = -1.2, c0 = 1),
  named("SSasympOrig(x, A, l)", A = 0.02, l = -1),
  named("SSbiexp(x, A1, l1, A2, l2)", A1 = 5, l1 = 0.3, A2 = 2, l2 = -2),
  named("SSfol(4, x, lKe, lKa, lCl)", lKe = -2, lKa = 0.2, lCl = -3),
  named("SSfpl(x, A, B, xmid, scal)", A = 2, B = 9, xmid = 5, scal = 1),
  named("SSfpl(x, A, B, xmid, scal)", A = 9, B = 2, xmid = 5, scal = 1),
  named("SSgompertz(x, A, b2, b3)", A = 400, b2 = 5, b3 = 0.6),
  named("SSlogis(x, A, xmid, scal)", A = 3, xmid = 6, scal = 1.2),
  named("SSlogis(x, A, xmid, scal)", A = 3, xmid = 6, scal = -1.2),
  named("SSmicmen(x, Vm, K)", Vm = 200, K = 2),
  named("SSweibull(x, A, D, l, p)", A = 160, D = 110, l = -4, p = 2.3)
), "nls_named")
