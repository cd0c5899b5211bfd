# Boosting as textbook loops around rpart, on rows without missing values.
source("common.R")
library(rpart)

grown <- function(frame, weights, method, depth, least = 1) {
  control <- rpart.control(maxdepth = depth, minsplit = 2 * least, minbucket = least, cp = -1,
                           xval = 0, maxcompete = 0, maxsurrogate = 0)
  do.call(rpart, list(response ~ ., frame, weights, method = method, control = control))
}

prepared <- function(case) {
  data <- na.omit(table_named(case$data))
  frame <- model.frame(as.formula(case$formula), data)
  attr(frame, "terms") <- NULL
  names(frame) <- c("response", paste0("v", seq_along(frame[-1])))
  list(frame = frame, w = if (is.null(case$weights)) rep(1, nrow(frame)) else data[[case$weights]])
}

adaboost <- function(case) with(prepared(case), {
  y <- frame$response <- factor(frame$response)
  k <- nlevels(y)
  votes <- matrix(0, length(y), k)
  errors <- alphas <- training <- c()
  start <- w
  for (round in seq_len(case$rounds)) {
    w <- w / sum(w)
    guess <- predict(grown(frame, w, "class", case$max_depth), type = "class")
    errors[round] <- sum(w[guess != y])
    alphas[round] <- case$learning_rate * (log((1 - errors[round]) / errors[round]) + log(k - 1)) / 2
    w <- w * exp(ifelse(guess == y, -alphas[round], alphas[round]))
    cells <- cbind(seq_along(y), as.integer(guess))
    votes[cells] <- votes[cells] + alphas[round]
    training[round] <- weighted.mean(max.col(votes, "first") != as.integer(y), start)
  }
  list(call = case, error = errors, alpha = alphas, training_error = training,
       first_class = head(exp(2 * votes[, 1]) / rowSums(exp(2 * votes)), 40))
})

# A Newton step in each leaf is a weighted regression on the working residuals of a GLM.
boost <- function(case) with(prepared(case), {
  family <- switch(case$loss, squared = gaussian(), poisson = poisson(), log_loss = binomial())
  y <- frame$response
  if (case$loss == "log_loss") y <- as.integer(factor(y)) - 1
  eta <- rep(family$linkfun(weighted.mean(y, w)), length(y))
  deviances <- c()
  for (round in seq_len(case$rounds)) {
    slope <- family$mu.eta(eta)
    frame$response <- (y - family$linkinv(eta)) / slope
    tree <- grown(frame, w * slope, "anova", case$max_depth, case$min_leaf)
    eta <- eta + case$learning_rate * unname(predict(tree))
    deviances[round] <- sum(family$dev.resids(y, family$linkinv(eta), w)) / sum(w)
  }
  list(call = case, deviance = deviances, fitted = head(family$linkinv(eta), 40))
})

ada <- function(..., rounds = 25, max_depth = 1, learning_rate = 1) {
  case(..., rounds = rounds, max_depth = max_depth, learning_rate = learning_rate)
}
store(lapply(list(
  ada("mixed", "b ~ x + y + a + g + h"),
  ada("mixed", "event ~ x + z + a + h", weights = "w", learning_rate = 0.5),
  ada("mixed", "a ~ x + y + h + b", max_depth = 2),
  ada("penguins", "species ~ ."),
  ada("penguins", "sex ~ ."),
  ada("house_votes", "Class ~ ."),
  ada("wine", "factor(cultivar) ~ ."),
  ada("coimbra.csv", "Classification ~ ."),
  ada("german_credit.csv", "risk ~ .", max_depth = 2)
), adaboost), "boosting_adaboost")

gradient <- function(..., max_depth = 2) {
  case(..., rounds = 20, learning_rate = 0.1, max_depth = max_depth, min_leaf = 8)
}
store(lapply(list(
  gradient("mixed", "y ~ x + z + k + flag", loss = "squared", weights = "w"),
  gradient("mixed", "count ~ x + z + exposure", loss = "poisson"),
  gradient("mixed", "event ~ x + z + b", loss = "log_loss"),
  gradient("penguins", "body_mass_g ~ bill_length_mm + flipper_length_mm + sex", loss = "squared",
           max_depth = 3),
  gradient("coimbra.csv", "Classification ~ .", loss = "log_loss", max_depth = 1),
  gradient("cars.csv", "dist ~ speed", loss = "squared")
), boost), "boosting_boost")
