# The held-out mean squared error of R's ppr with 1 to 5 terms. Its smoother and its search differ
# from betahat's, so the fits themselves cannot agree.
source("common.R")

# The better of R's default, which removes no term, and of removing two.
errors <- function(x, y, held) {
  x <- scale(x)
  vapply(1:5, function(terms) min(vapply(terms + c(0, 2), function(most) {
    mean(unlist(lapply(held, function(rows) {
      fit <- tryCatch(ppr(x[-rows, , drop = FALSE], y[-rows], nterms = terms, max.terms = most),
                      error = function(e) NULL)
      if (is.null(fit)) Inf else (y[rows] - predict(fit, x[rows, , drop = FALSE]))^2
    })))
  }, 0)), 0)
}

# Every fifth complete row is held out in turn.
real <- function(case) {
  frame <- model.frame(as.formula(case$formula), table_named(case$data))
  x <- model.matrix(terms(frame), frame)[, -1, drop = FALSE]
  rows <- seq_len(nrow(x))
  list(call = case, errors = errors(x, model.response(frame), split(rows, rows %% 5)))
}

store(lapply(list(
  case("penguins", "body_mass_g ~ ."),
  case("wine", "Prolina ~ ."),
  case("wine", "OD280 ~ ."),
  case("mtcars.csv", "mpg ~ ."),
  case("cars.csv", "dist ~ speed"),
  case("biomasa.txt", "BIO ~ H2S + SAL + EH7 + PH + BUF + P + K + CA + MG + MN + ZN + CU + NH4"),
  case("coimbra.csv", "HOMA ~ ."),
  case("mall_customers.csv", "`Spending Score (1-100)` ~ Gender + Age + `Annual Income (k$)`"),
  case("titanic.csv", "Age ~ Pclass + Sex + SibSp + Parch + Fare"),
  case("german_credit.csv", "amount ~ duration + installment_rate + age + purpose + job + property"),
  case("insurance.csv", "Educ ~ Edad + Sexo + EstCiv + Salud + Jubil + Ingreso")
), real), "ppr_real")

# Lehmer's generator, which the tests can repeat exactly.
normals <- function(count) {
  state <- 20240229
  qnorm(vapply(seq_len(count), function(i) state <<- (state * 48271) %% 2147483647, 0) / 2147483647)
}

# `mean` is a function of u and v, the projections on two directions. 2,000 more rows are held out.
simulated <- function(case) with(case, {
  draws <- matrix(normals((n + 2000) * (columns + 1)), ncol = columns + 1)
  x <- draws[, -1]
  along <- function(a) drop(x[, seq_along(a), drop = FALSE] %*% a) / sqrt(sum(a^2))
  y <- eval(str2lang(mean), list(u = along(u), v = along(v))) + noise * draws[, 1]
  list(call = case, errors = errors(x, y, list(n + 1:2000)))
})

model <- function(mean, terms, n, columns, u, v = c(0, 1), noise = 0.2) {
  list(mean = mean, terms = terms, n = n, columns = columns, u = I(u), v = I(v), noise = noise)
}
store(lapply(list(
  model("sin(2 * u)", 1, 400, 8, c(1, 2, -2, 1)),
  model("abs(u)", 1, 400, 15, c(1, 1, 1, -1, -1)),
  model("u**3 - 3 * u", 1, 1000, 6, c(1, 1, 1, 1)),
  model("tanh(2 * u) + v**2 / 2", 2, 600, 6, c(1, 1), c(2, 0, 1)),
  model("sin(2 * u) + exp(-v**2)", 2, 1000, 10, c(1, 0, -1), c(0, 1, 1, 1)),
  model("u * v", 2, 400, 5, 1),
  model("u * v", 2, 500, 30, 1)
), simulated), "ppr_simulated")
