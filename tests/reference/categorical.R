# multinom against nnet, and loglinear against loglm and the Poisson glm.
source("common.R")
suppressMessages({ library(MASS); library(nnet); library(splines); library(car) })
case <- function(data, formula, ...) list(data = data, formula = formula, ...)
on_mixed <- function(formula, ...) case("mixed", formula, ...)
tests <- function(terms, df, statistic) {
  list(term = I(terms), df = values(df), statistic = values(statistic))
}

# nnet's optimiser stops with about five digits. The same model is a Poisson glm with a parameter
# for each row, and its estimates become nnet's starting values, with no further iterations.
polished <- function(fit, counts, x) {
  k <- ncol(counts)
  design <- cbind(kronecker(rep(1, k), diag(nrow(x))), kronecker(diag(k)[, -1, drop = FALSE], x))
  eta <- log(pmax(1e-200, as.vector(rowSums(counts) * fit)))
  found <- suppressWarnings(glm.fit(design, as.vector(counts), etastart = eta,
                                    family = quasipoisson(), control = list(epsilon = 1e-14)))
  matrix(tail(coef(found), (k - 1) * ncol(x)), ncol(x))
}

multinomial <- function(case) {
  data <- table_named(case$data)
  data <- data[complete.cases(data[all.vars(as.formula(case$formula))]), ]
  formula <- as.formula(case$formula)
  y <- eval(formula[[2]], data)
  if (!is.matrix(y)) y <- factor(y)
  if (!is.null(case$reference)) y <- relevel(y, as.character(case$reference))
  data$.y <- y
  data$.w <- if (is.null(case$weights)) rep(1, nrow(data)) else data[[case$weights]]
  data <- droplevels(data[data$.w > 0, ])
  formula[[2]] <- quote(.y)
  run <- function(...) {
    do.call("multinom", list(formula, data, weights = quote(.w), trace = FALSE, reltol = 1e-16,
                             abstol = 0, ...))
  }
  rough <- run(maxit = 5000)
  counts <- (if (is.matrix(y)) data$.y else class.ind(data$.y)) * data$.w
  both <- function(p) if (NCOL(p) == 1) cbind(1 - p, p) else p
  beta <- polished(both(fitted(rough)), counts, model.matrix(formula, data))
  start <- if (ncol(counts) == 2 && !is.matrix(y)) c(0, beta) else c(rbind(0, cbind(0, beta)))
  fit <- run(Wts = start, maxit = 0, Hess = TRUE)
  stopifnot(abs(deviance(rough) / deviance(fit) - 1) < 1e-6)
  sizes <- sqrt(diag(fit$Hessian))
  covariance <- solve(fit$Hessian / outer(sizes, sizes)) / outer(sizes, sizes)
  rows <- head(seq_len(nrow(data)), 6)
  chances <- both(fitted(fit))[rows, ]
  result <- list(
    call = case, classes = I(colnames(counts)), terms = I(fit$vcoefnames),
    estimate = values(t(coef(fit))), std_error = values(sqrt(diag(covariance))),
    last_covariances = values(covariance[, ncol(covariance)]),
    glance = list(deviance = deviance(fit), log_lik = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit)),
    rows = values(as.integer(rownames(data)[rows])), chances = values(chances)
  )
  if (case$data == "mixed" && grepl("[*]", case$formula) && is.null(case$weights)) {
    two <- Anova(run(maxit = 5000), type = 2)
    old <- options(contrasts = c("contr.sum", "contr.poly"))
    three <- Anova(run(maxit = 5000), type = 3)
    options(old)
    result$type2 <- tests(rownames(two), two$Df, two$`LR Chisq`)
    result$type3 <- tests(rownames(three), three$Df, three$`LR Chisq`)
  }
  result
}

store(lapply(list(
  on_mixed("a ~ y + z"), on_mixed("a ~ 1"), on_mixed("k ~ x * b + h"), on_mixed("a ~ 0 + x + b"),
  on_mixed("h ~ a * b + gappy", reference = "west"), on_mixed("k ~ ns(z, 3)", reference = 10),
  on_mixed("a ~ y + flag", weights = "w"), on_mixed("a ~ y + b", weights = "w0"),
  on_mixed("b ~ y + x"), on_mixed("g ~ x + z"), on_mixed("cbind(count, burst, successes) ~ x + g"),
  on_mixed("cbind(count, trials) ~ z + a", weights = "k"),
  case("penguins", "species ~ bill_length_mm + sex"),
  case("penguins", "factor(year) ~ body_mass_g * flipper_length_mm + island"),
  case("wine", "cultivar ~ Alcohol + Prolina + Magnesium"),
  case("house_votes", "V2 ~ Class + V1 + V3"),
  case("titanic.csv", "Pclass ~ Sex + Age + log1p(Fare) + Survived"),
  case("mtcars.csv", "gear ~ mpg"), case("biomasa.txt", "Type ~ SAL + K"),
  case("InsectSprays.csv", "spray ~ count")
), multinomial), "categorical_multinom")

loglinear <- function(case) {
  data <- table_named(case$data)
  formula <- as.formula(case$formula)
  variables <- all.vars(formula[[length(formula)]])
  data[variables] <- lapply(data[variables], factor)
  data <- droplevels(na.omit(data[all.vars(formula)]))
  count <- if (length(formula) == 3) formula[[2]]
  counts <- xtabs(reformulate(rev(variables), count), data)
  cells <- as.data.frame(counts)
  model <- formula
  model[[3]] <- formula[[length(formula)]]
  model[[2]] <- quote(Freq)
  margins <- do.call("loglm", list(model[-2], counts, eps = 1e-11, iter = 2000, param = FALSE))
  run <- function(formula, ...) {
    fit <- do.call("glm", list(formula, poisson, cells, control = converged, ...))
    do.call("glm", list(formula, poisson, cells, control = converged, start = coef(fit), ...))
  }
  fit <- run(model)
  dropped <- drop1(fit, test = "LRT")[-1, ]
  one <- anova(fit)[-1, ]
  two <- Anova(fit, type = 2)
  three <- Anova(run(model, contrasts = sapply(variables, function(x) "contr.sum", simplify = FALSE)),
                 type = 3)
  list(
    call = case, terms = I(names(coef(fit))), estimate = values(coef(fit)),
    std_error = values(sqrt(diag(vcov(fit)))),
    glance = list(n = sum(counts), deviance = margins$lrt, statistic = margins$pearson,
                  df_residual = margins$df, log_lik = c(logLik(fit)), aic = AIC(fit)),
    cells = list(observed = values(cells$Freq), fitted = values(fitted(fit)),
                 std_residual = values(rstandard(fit, type = "pearson"))),
    dropped = tests(rownames(dropped), dropped$Df, dropped$LRT),
    type1 = tests(rownames(one), one$Df, one$Deviance),
    type2 = tests(rownames(two), two$Df, two$`LR Chisq`),
    type3 = tests(rownames(three), three$Df, three$`LR Chisq`)
  )
}

store(lapply(list(
  on_mixed("~ a + b"), on_mixed("~ a * b + flag"), on_mixed("~ (a + b + h)^2"),
  on_mixed("~ a * k + b * k"), on_mixed("count ~ a * b + g"), on_mixed("burst ~ (a + k + flag)^2"),
  on_mixed("trials ~ a * b + b * event + event * flag + flag * a"),
  case("penguins", "~ species * sex + year * sex"),
  case("house_votes", "~ (Class + V1 + V2 + V10)^3"),
  case("titanic.csv", "~ (Pclass + Sex + Survived)^2"),
  case("insurance.csv", "~ Seguro * Salud + Seguro * Sexo * EstCiv + Jubil"),
  case("mtcars.csv", "~ cyl * am + vs")
), loglinear), "categorical_loglinear")
