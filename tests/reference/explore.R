# Column summaries, correlation tests and tests of independence.
source("common.R")

described <- function(name) {
  data <- table_named(name)
  numbers <- data[vapply(data, is.numeric, NA)]
  each <- function(f) values(vapply(numbers, function(x) as.numeric(f(x[!is.na(x)])), 0))
  quartile <- function(p) each(function(x) quantile(x, p))
  skewness <- function(x, n = length(x)) n / (n - 1) / (n - 2) * sum(((x - mean(x)) / sd(x))^3)
  list(call = list(data = name), term = values(names(numbers)), tidy = list(
    n = each(length), mean = each(mean), sd = each(sd), min = each(min), q1 = quartile(0.25),
    median = quartile(0.5), q3 = quartile(0.75), max = each(max), skewness = each(skewness),
    distinct = each(function(x) length(unique(x)))
  ))
}
store(lapply(c("mixed", "penguins", "wine", "biomasa.txt", "titanic.csv", "german_credit.csv"),
             described), "explore_describe")

correlated <- function(name, columns, rows = NULL, method, missing = "pairwise", adjust = NULL) {
  data <- table_named(name)[columns]
  if (!is.null(rows)) data <- head(data, rows)
  if (missing == "complete") data <- na.omit(data)
  tests <- combn(columns, 2, simplify = FALSE, function(pair) {
    suppressWarnings(cor.test(data[[pair[1]]], data[[pair[2]]], method = method, conf.level = 0.9))
  })
  each <- function(f) values(vapply(tests, function(test) as.numeric(f(test)), 0))
  tidy <- list(estimate = each(function(x) x$estimate), statistic = each(function(x) x$statistic),
               p_value = values(p.adjust(each(function(x) x$p.value), c(adjust, "none")[1])))
  if (method == "pearson") {
    tidy$conf_low <- each(function(x) x$conf.int[1])
    tidy$conf_high <- each(function(x) x$conf.int[2])
  }
  list(call = list(data = name, rows = rows, method = method, missing = missing, adjust = adjust),
       columns = columns, tidy = tidy)
}
some <- c("y", "x", "z", "k", "gappy")
cases <- list()
for (method in c("pearson", "spearman", "kendall")) {
  add <- function(...) cases[[length(cases) + 1]] <<- correlated(..., method = method)
  for (rows in c(6, 9, 10, 11, 25, 49, 50, 160)) add("mixed", some, rows)
  add("mixed", some, missing = "complete")
  add("penguins", c("bill_length_mm", "bill_depth_mm", "body_mass_g", "year"))
  add("wine", names(table_named("wine"))[c(1, 6, 7, 14)])
  add("biomasa.txt", c("BIO", "PH", "K", "NA", "ZN"))
  add("coimbra.csv", c("Age", "BMI", "Leptin", "Resistin"))
  add("titanic.csv", c("Survived", "Pclass", "Age", "Fare"))
  add("insurance.csv", c("Seguro", "Edad", "Educ", "Ingreso"))
}
for (adjust in c("holm", "hochberg", "bonferroni", "BH", "BY")) {
  add("mixed", c(some, "y2", "cost"), 40, adjust = adjust)
}
store(cases, "explore_cor")

independence <- function(name, formula, rows = NULL, weights = NULL, correct = TRUE) {
  data <- table_named(name)
  if (!is.null(rows)) data <- droplevels(head(data, rows))
  counts <- xtabs(as.formula(paste(weights, "~", sub("~", "+", formula))), data)
  test <- suppressWarnings(chisq.test(counts, correct = correct))
  exact <- NULL
  if (min(test$expected) < 5) {
    set.seed(1)
    exact <- if (length(counts) == 4) fisher.test(counts)$p.value
             else chisq.test(counts, simulate.p.value = TRUE, B = 2e5)$p.value
  }
  list(call = list(data = name, formula = formula, rows = rows, weights = weights, correct = correct),
       glance = list(statistic = unname(test$statistic), df = unname(test$parameter),
                     p_value = test$p.value, n = sum(counts)),
       exact = exact,
       tidy = lapply(list(observed = test$observed, expected = test$expected,
                          pearson_residual = test$residuals, std_residual = test$stdres),
                     function(x) values(t(x))))
}
store(list(
  independence("mixed", "a ~ h"), independence("mixed", "b ~ event"),
  independence("mixed", "b ~ flag", correct = FALSE), independence("mixed", "b ~ event", 14),
  independence("mixed", "flag ~ rare", 25), independence("mixed", "a ~ k", weights = "w0"),
  independence("mixed", "g ~ k"), independence("mixed", "b ~ a", 24),
  independence("mixed", "cut(z, c(0, 3, 6, 9)) ~ I(x > 0)"),
  independence("penguins", "species ~ island"), independence("penguins", "sex ~ species"),
  independence("house_votes", "Class ~ V2"), independence("titanic.csv", "Survived ~ Pclass"),
  independence("mtcars.csv", "am ~ vs"), independence("mtcars.csv", "carb ~ am"),
  independence("cookie_cats.csv.gz", "retention_7 ~ version", correct = FALSE)
), "explore_chisq")
