# Confusion matrices from caret, ROC analyses from pROC, and information values by plain arithmetic.
source("common.R")
suppressMessages({library(pROC); library(caret)})

logistic <- function(formula, data) {
  response <- all.vars(as.formula(formula))[1]
  data[[response]] <- factor(data[[response]])
  fit <- fit_case(list(formula = formula, family = "binomial"), data)
  list(truth = data[[response]], score = predict(fit, data, type = "response"))
}

column <- function(formula, data) {
  names <- all.vars(as.formula(formula))
  list(truth = factor(data[[names[1]]]), score = data[[names[2]]])
}

judged <- function(case) {
  data <- table_named(case$data)
  if (!is.null(case$weights)) data <- data[rep(seq_len(nrow(data)), data[[case$weights]]), ]
  found <- (if (isTRUE(case$model)) logistic else column)(case$formula, data)
  found$rival <- if (is.null(case$against)) found$score else data[[case$against]]
  alone <- na.omit(as.data.frame(found[c("truth", "score")]))
  found <- na.omit(as.data.frame(found))
  classes <- levels(found$truth)
  curve_of <- function(x) roc(found$truth, x, levels = classes, direction = "<")
  curve <- curve_of(found$score)
  best <- function(...) max(coords(curve, "best", ..., transpose = FALSE)$threshold)
  limits <- ci.auc(curve, method = "delong")
  figures <- list(
    auc = limits[2], conf_low = limits[1], conf_high = limits[3], std_error = sqrt(var(curve)),
    cutoff = best(), cost_cutoff = best(best.weights = c(1.37, mean(found$truth == classes[2])))
  )
  if (!is.null(case$against)) {
    test <- roc.test(curve, curve_of(found$rival), method = "delong", paired = TRUE)
    figures <- c(figures, statistic = unname(test$statistic), p_value = test$p.value,
                 difference_conf_low = test$conf.int[1], difference_conf_high = test$conf.int[2])
  }
  called <- factor(classes[1 + (alone$score > case$cutoff)], classes)
  table <- confusionMatrix(called, alone$truth, positive = classes[2])
  points <- unique(round(seq(2, length(curve$thresholds) - 1, length.out = 12)))
  list(
    call = case, roc = figures, points = values(points - 1),
    curve = lapply(list(cutoff = curve$thresholds, sensitivity = curve$sensitivities,
                        specificity = curve$specificities), function(x) values(rev(x)[points])),
    counts = values(table$table), confusion = c(overall(table), rates(t(table$byClass)))
  )
}

overall <- function(table) {
  names <- c(accuracy = "Accuracy", kappa = "Kappa", conf_low = "AccuracyLower",
             conf_high = "AccuracyUpper", no_information_rate = "AccuracyNull",
             p_value = "AccuracyPValue")
  lapply(names, function(x) table$overall[[x]])
}

rates <- function(by_class) {
  names <- c(sensitivity = "Sensitivity", specificity = "Specificity", precision = "Precision",
             npv = "Neg Pred Value", f1 = "F1")
  lapply(names, function(x) unname(by_class[, x]))
}

store(lapply(list(
  on_mixed("event ~ x + z + a", model = TRUE, cutoff = 0.5, against = "gappy"),
  on_mixed("rare ~ x + gappy", model = TRUE, cutoff = 0.25),
  on_mixed("event ~ successes", cutoff = 4, against = "k"),
  on_mixed("event ~ count", cutoff = 5, against = "x", weights = "w0"),
  case("penguins", "sex ~ body_mass_g", cutoff = 4000, against = "bill_depth_mm"),
  case("house_votes", "Class ~ V3 + V5 + V11", model = TRUE, cutoff = 0.5),
  case("coimbra.csv", "Classification ~ Age + BMI + Glucose + Resistin", model = TRUE,
       cutoff = 0.5, against = "Glucose"),
  case("titanic.csv", "Survived ~ Fare", cutoff = 20, against = "Age"),
  case("insurance.csv", "Seguro ~ Edad + Educ + Ingreso", model = TRUE, cutoff = 0.4,
       against = "Educ")
), judged), "judging_two")

several <- function(case) {
  data <- na.omit(table_named(case$data)[all.vars(as.formula(case$formula))])
  data[[1]] <- factor(data[[1]])
  fit <- nnet::multinom(as.formula(case$formula), data, trace = FALSE, reltol = 1e-16, maxit = 5000)
  table <- confusionMatrix(predict(fit), data[[1]])
  areas <- sapply(levels(data[[1]]), function(class) {
    ci.auc(roc(data[[1]] == class, fitted(fit)[, class], levels = c(FALSE, TRUE), direction = "<"))
  })
  list(call = case, counts = values(table$table), confusion = overall(table),
       by_class = rates(table$byClass),
       roc = lapply(list(conf_low = 1, auc = 2, conf_high = 3), function(i) values(areas[i, ])))
}

store(lapply(list(
  on_mixed("a ~ y + x"),
  case("penguins", "species ~ bill_length_mm + body_mass_g"),
  case("penguins", "island ~ bill_length_mm + bill_depth_mm")
), several), "judging_several")

evidence <- function(case) {
  data <- table_named(case$data)
  names <- all.vars(as.formula(case$formula))
  data <- data[!is.na(data[[names[1]]]), ]
  list(call = case, values = lapply(data[names[-1]], function(x) {
    if (is.numeric(x) && length(unique(na.omit(x))) > 10) {
      x <- cut(x, c(-Inf, unique(quantile(x, 1:9 / 10, type = 1, na.rm = TRUE)), Inf))
    }
    counts <- table(addNA(factor(x), ifany = TRUE), data[[names[1]]])
    shares <- sweep(counts + 0.5 * (counts[, 1] == 0 | counts[, 2] == 0), 2, colSums(counts), "/")
    sum((shares[, 2] - shares[, 1]) * log(shares[, 2] / shares[, 1]))
  }))
}

store(lapply(list(
  on_mixed("event ~ x + gappy + a + h + k + flag + zeros"),
  case("penguins", "sex ~ species + body_mass_g + bill_depth_mm + year"),
  case("house_votes", "Class ~ V1 + V2 + V4 + V16"),
  case("coimbra.csv", "Classification ~ Age + BMI + Glucose + Resistin"),
  case("titanic.csv", "Survived ~ Sex + Age + Fare + Pclass + Embarked + SibSp")
), evidence), "judging_evidence")
