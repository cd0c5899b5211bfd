# rpart's trees and pruning tables, and ranger's held-out errors and importance.
source("common.R")
suppressMessages({library(rpart); library(ranger)})

# The rows that have every variable, since rpart and ranger treat gaps in other ways than betahat.
complete <- function(call) {
  data <- table_named(call$data)
  data[complete.cases(model.frame(as.formula(call$formula), data, na.action = na.pass)), ]
}

trees <- list(
  on_mixed("y ~ x + z + a + k + flag"),
  on_mixed("y ~ x + z + a + g", cp = 0.001, many_levels = 100),
  on_mixed("cost ~ x + z + a + h", weights = "w", cp = 0.003),
  on_mixed("y ~ log(z) + ordered(k) + b", max_depth = 3, min_leaf = 12, cp = 0),
  on_mixed("a ~ x + y + z + h + b", cp = 0.005),
  on_mixed("a ~ x + y + z + h + b", criterion = "entropy", cp = 0.005),
  on_mixed("factor(event) ~ x + y + z + a", weights = "w"),
  on_mixed("factor(event) ~ x + y + z + a", criterion = "entropy", min_split = 30),
  case("penguins", "species ~ ."),
  case("penguins", "island ~ species + bill_length_mm + body_mass_g + sex", cp = 0),
  case("penguins", "body_mass_g ~ .", cp = 0.002),
  case("wine", "factor(cultivar) ~ ."),
  case("wine", "factor(cultivar) ~ .", criterion = "entropy"),
  case("house_votes", "Class ~ ."),
  case("InsectSprays.csv", "count ~ spray"),
  case("mtcars.csv", "mpg ~ cyl + disp + hp + wt"),
  case("coimbra.csv", "factor(Classification) ~ ."),
  case("german_credit.csv", "factor(risk) ~ ."),
  case("titanic.csv", "factor(Survived) ~ Pclass + Sex + Age + SibSp + Fare + Embarked"),
  case("insurance.csv", "factor(Seguro) ~ .", cp = 0.004),
  case("insurance.csv", "Educ ~ .", cp = 0.002)
)

# rpart approximates the weakest links. These are the exact ones, found on its unpruned tree: the
# complexity at which each node stops being split, as a share of the root's risk.
weakest_links <- function(frame) {
  ids <- as.numeric(rownames(frame))
  depth <- floor(log2(ids))
  under <- function(i) depth >= depth[i] & ids %/% 2^pmax(depth - depth[i], 0) == ids[i]
  split <- frame$var != "<leaf>"
  drop <- ifelse(split, frame$dev - frame$dev[match(2 * ids, ids)] -
                   frame$dev[match(2 * ids + 1, ids)], 0)
  below <- lapply(seq_along(ids), function(i) which(under(i)))
  cost <- numeric(length(ids))
  while (any(split)) {
    strength <- sapply(below, function(nodes) mean(drop[nodes[split[nodes]]]))
    cut <- below[[which.min(strength)]]
    cost[cut[split[cut]]] <- min(strength, na.rm = TRUE)
    split[cut] <- FALSE
  }
  round(cost / frame$dev[1], 13)
}

store(lapply(trees, function(call) {
  data <- complete(call)
  y <- model.frame(as.formula(call$formula), data)[[1]]
  w <- if (is.null(call$weights)) rep(1, length(y)) else data[[call$weights]]
  w <- w / mean(w)
  fold <- (seq_along(y) - 1) %% 10 + 1
  least <- if (is.null(call$cp)) 0.01 else call$cp
  grow <- function(rows, ...) {
    limits <- list(maxdepth = call$max_depth, minsplit = call$min_split, minbucket = call$min_leaf)
    parms <- if (!is.null(call$criterion)) list(parms = list(split = "information"))
    control <- do.call(rpart.control, c(Filter(Negate(is.null), limits), maxsurrogate = 0, ...))
    do.call(rpart, c(list(as.formula(call$formula), data[rows, ], w[rows], control = control), parms))
  }
  unpruned <- function(rows) {
    fit <- grow(rows, cp = -1, xval = 0)
    fit$frame$complexity <- weakest_links(fit$frame)
    fit
  }
  at <- function(fit, cp) {
    weak <- fit$frame$var != "<leaf>" & fit$frame$complexity <= cp
    if (any(weak)) snip.rpart(fit, as.numeric(rownames(fit$frame))[weak]) else fit
  }
  fit <- unpruned(fold > 0)
  root <- fit$frame$dev[1]
  steps <- c(sort(unique(Filter(function(x) x > least, fit$frame$complexity)), TRUE), least)
  leaves <- lapply(steps, function(cp) subset(at(fit, cp)$frame, var == "<leaf>"))
  tried <- c(10 * steps[1], sqrt(steps[-1] * steps[-length(steps)]))
  loss <- matrix(0, length(y), length(steps))
  for (k in 1:10) {
    part <- unpruned(fold != k)
    scale <- root * mean(w * (fold != k)) / part$frame$dev[1]
    for (j in seq_along(steps)) {
      guess <- predict(at(part, tried[j] * scale), data[fold == k, ], type = "vector")
      truth <- as.numeric(y[fold == k])
      loss[fold == k, j] <- if (is.factor(y)) guess != truth else (guess - truth)^2
    }
  }
  table <- cbind(steps, sapply(leaves, nrow) - 1, sapply(leaves, function(x) sum(x$dev)) / root,
                 colSums(w * loss) / root,
                 sqrt(colSums((w * sweep(loss, 2, colMeans(w * loss)))^2)) / root)
  own <- grow(fold > 0, cp = least, list(xval = fold))$cptable
  list(call = call, same_as_printcp = isTRUE(all.equal(table, own, check.attributes = FALSE)),
       cp = values(table[, 1]), splits = values(table[, 2]), error = values(table[, 3]),
       cv_error = values(table[, 4]), cv_std_error = values(table[, 5]),
       leaf_sizes = values(sort(leaves[[length(steps)]]$n)),
       predicted = values(head(as.matrix(predict(at(fit, least), data))[, 1], 30)))
}), "trees_rpart")

forests <- list(
  case("wine", "factor(cultivar) ~ ."),
  case("penguins", "sex ~ ."),
  case("penguins", "body_mass_g ~ ."),
  case("house_votes", "Class ~ ."),
  case("coimbra.csv", "factor(Classification) ~ ."),
  case("german_credit.csv", "factor(risk) ~ ."),
  case("titanic.csv", "factor(Survived) ~ Pclass + Sex + Age + SibSp + Parch + Fare + Embarked"),
  case("insurance.csv", "factor(Seguro) ~ ."),
  case("insurance.csv", "log1p(abs(Ingreso)) ~ . - IngresoQuintil"),
  case("mtcars.csv", "mpg ~ cyl + disp + hp + drat + wt + qsec + vs + am + gear + carb")
)

# Row i is held out in fold i mod 5. ranger's own mtry for numbers is not randomForest's.
store(lapply(forests, function(call) {
  frame <- model.frame(terms(as.formula(call$formula), data = complete(call), simplify = TRUE),
                       complete(call))
  x <- frame[gsub("`", "", attr(terms(frame), "term.labels"))]
  y <- frame[[1]]
  grow <- function(rows, ...) {
    ranger(x = x[rows, ], y = y[rows], mtry = if (!is.factor(y)) max(1, ncol(x) %/% 3), seed = 1,
           respect.unordered.factors = "partition", ...)
  }
  fold <- (seq_along(y) - 1) %% 5
  loss <- numeric(length(y))
  for (k in 0:4) {
    guess <- predict(grow(fold != k), x[fold == k, ], seed = 1)$predictions
    loss[fold == k] <- if (is.factor(y)) guess != y[fold == k] else (guess - y[fold == k])^2
  }
  whole <- grow(fold >= 0, importance = "permutation", num.trees = 3000)
  list(call = call, error = mean(loss), std_error = sd(loss) / sqrt(length(y)),
       oob_error = whole$prediction.error, terms = I(names(x)),
       importance = values(whole$variable.importance))
}), "trees_ranger")
