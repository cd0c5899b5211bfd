# Tests of terms and of nested models, from stats and car.
source("common.R")
suppressMessages({ library(car); library(lmtest); library(MASS); library(sandwich); library(splines) })

cases <- list(
  on_mixed("y ~ x * a * b + z"), on_mixed("y ~ g + poly(z, 2) * b + gappy", weights = "w"),
  on_mixed("y ~ x * z + k"), on_mixed("y ~ a / x + b"), on_mixed("y ~ 0 + a + x + offset(z)"),
  on_mixed("y ~ x * a + b * a", robust = "HC3"), on_mixed("cbind(y, y2, log(cost)) ~ x * a + b"),
  case("penguins", "body_mass_g ~ species * sex + flipper_length_mm"),
  case("penguins", "bill_length_mm ~ species * island + sex"),
  case("penguins", "cbind(bill_length_mm, bill_depth_mm) ~ species * sex"),
  case("wine", "Prolina ~ factor(cultivar) * Alcohol + Magnesium"),
  case("biomasa.txt", "BIO ~ Loc * Type + PH"), case("mtcars.csv", "mpg ~ factor(cyl) * factor(am) + wt"),
  on_mixed("event ~ x * b + a + z", family = "binomial"),
  on_mixed("event ~ x * b + a", family = "binomial", link = "probit", robust = "HC0"),
  on_mixed("count ~ a * b + x + offset(log(exposure))", family = "poisson"),
  on_mixed("burst ~ a * b + x", family = "quasipoisson"),
  on_mixed("burst ~ a * b + x", family = "negative_binomial"),
  on_mixed("cost ~ a + x * z", family = "gamma", link = "log"),
  case("titanic.csv", "Survived ~ factor(Pclass) * Sex + Age", family = "binomial"),
  case("insurance.csv", "Seguro ~ Edad + factor(Salud) * factor(Jubil) + Ingreso", family = "binomial")
)

estimated <- function(case) is.null(case$family) || case$family %in% c("quasipoisson", "gamma")
columns <- function(table, rows) {
  pick <- function(pattern) values(table[rows, grep(pattern, names(table))[1]])
  list(df = pick("^Df$"), statistic = pick("^(approx F|F|F values?|Chisq|LR Chisq)$"), p_value = pick("^Pr"))
}
sequential <- function(..., case) {
  table <- suppressWarnings(anova(..., test = if (estimated(case)) "F" else "Chisq"))
  if (!estimated(case)) table$Chisq <- table$Deviance
  table
}

# The classical test's own hypothesis, with the sandwich for its variance. (car builds its type II
# hypothesis from the sandwich too, which rejects far too often beside a strong interaction.)
robust_tests <- function(fit, case, type) {
  x <- model.matrix(fit)
  term <- attr(x, "assign")
  if (!is.null(case$family)) x <- x * sqrt(weights(fit, "working"))
  uses <- attr(terms(fit), "factors") > 0
  tests <- lapply(seq_len(ncol(uses)), function(i) {
    base <- if (type == 1) seq_len(i - 1) else which(colSums(uses[uses[, i], , drop = FALSE]) < sum(uses[, i]))
    hypothesis <- crossprod(qr.resid(qr(x[, term %in% c(0, base)]), x[, term == i]), x)
    columns(linearHypothesis(fit, hypothesis, vcov. = vcovHC(fit, case$robust)), 2)
  })
  sapply(names(tests[[1]]), function(name) values(sapply(tests, `[[`, name)), simplify = FALSE)
}

adjusted <- function(fit, case, type) {
  labels <- labels(terms(fit))
  if (inherits(fit, "mlm")) {
    tests <- Anova(fit, type = type)
    figures <- sapply(labels, function(term) {
      roots <- Re(eigen(solve(tests$SSPE, tests$SSP[[term]]))$values)
      car:::Pillai(roots, tests$df[[term]], tests$error.df)
    })
    return(list(statistic = values(figures[2, ]),
                p_value = values(pf(figures[2, ], figures[3, ], figures[4, ], lower.tail = FALSE))))
  }
  if (!is.null(case$robust) && type < 3) return(robust_tests(fit, case, type))
  options <- list(fit, type = type)
  if (!is.null(case$family)) options$test.statistic <- if (estimated(case)) "F" else "LR"
  if (!is.null(case$robust)) {
    options$vcov. <- vcovHC(fit, case$robust)
    if (!is.null(case$family)) options$test.statistic <- "Wald"
  }
  columns(suppressMessages(do.call(Anova, options)), labels)
}

store(lapply(cases, function(case) {
  fit <- fit_case(case)
  labels <- labels(terms(fit))
  types <- list("2" = adjusted(fit, case, 2))
  if (is.null(case$robust)) {
    table <- if (is.null(case$family)) anova(fit) else sequential(fit, case = case)
    types[["1"]] <- columns(table, labels)
  } else {
    types[["1"]] <- adjusted(fit, case, 1)
  }
  if (!anyNA(coef(fit))) {
    usual <- options(contrasts = c("contr.sum", "contr.poly"))
    types[["3"]] <- adjusted(fit_case(case), case, 3)
    options(usual)
  }
  list(call = case, terms = I(labels), types = types)
}), "anova")

nested <- list(
  on_mixed(c("y ~ 1", "y ~ x + a", "y ~ x * a + z")), on_mixed(c("y ~ ns(z, 4) + b", "y ~ z"), weights = "w"),
  on_mixed(c("y ~ k", "y ~ factor(k)")), on_mixed(c("y ~ x + offset(-z / 3)", "y ~ x + z")),
  on_mixed(c("y ~ x", "y ~ a * x"), robust = "HC1"), on_mixed(c("cbind(y, y2) ~ x", "cbind(y, y2) ~ x + a")),
  on_mixed(c("event ~ x", "event ~ x + a + z"), family = "binomial"),
  on_mixed(c("burst ~ x", "burst ~ x + a", "burst ~ x * a"), family = "quasipoisson"),
  on_mixed(c("burst ~ x", "burst ~ x + a"), family = "negative_binomial"),
  case("cars.csv", c("dist ~ speed", "dist ~ poly(speed, 3)"))
)
store(lapply(nested, function(case) {
  fits <- lapply(case$formula, function(formula) fit_case(modifyList(case, list(formula = formula))))
  table <- if (!is.null(case$robust)) {
    waldtest(fits[[1]], fits[[2]], vcov = vcovHC(fits[[2]], case$robust))
  } else if (is.null(case$family) || case$family == "negative_binomial") {
    do.call(anova, fits)
  } else {
    do.call(sequential, c(fits, list(case = case)))
  }
  names(table) <- sub("^ *df$", "Df", sub("^LR stat.$", "Chisq", names(table)))
  if (inherits(fits[[1]], "mlm")) table$Df <- -table$Df
  list(call = case, table = columns(table, -1))
}), "nested")
