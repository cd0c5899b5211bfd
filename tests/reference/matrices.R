# model.matrix for written and random formulas. Each matrix is stored as its column names and two
# weighted sums of each column, on the training rows and on new rows beyond their range.
source("common.R")
library(splines)
data <- table_named("mixed")[c("y", "x", "z", "k", "a", "b", "g", "flag", "gappy", "h", "zeros",
                               "Annual Income (k$)", "MCP.1")]
new <- transform(data[1:40, ], x = 1.7 * x, z = 1.3 * z, check.names = FALSE)
names(new) <- names(data)

written <- c(
  "x", "1", "x + z", "x - 1", "0 + x", "-1 + x + z", "x + 0 + 1", "x - 0", "a", "a - 1", "0 + a + b",
  "x + a - 1", "a + x", "a * b", "a:b", "a:b - 1", "a + a:b", "b + a:b", "a / b", "a / x",
  "a / x - 1", "a / (b + x)", "(a + b) / x", "a / b / x", "b %in% a", "a + b %in% a",
  "(x + z) %in% (a + b)", "x:a", "x + x:a", "a * x", "x * z", "x:z:k", "a * b * x", "a * b * flag",
  "a * b * x - a:b:x", "a * b - a", "a * b - b - 1", "(a + b + x)^2", "(a + b + x + z)^3",
  "(x + z + a)^2 - x:z", "(a + b):(x + z)", "(a + b) * (x + z)", "z:x + x + z", "b:a + a + b",
  "a:b + x:z + k", "x + x + x:x", "a:b + a:flag", "x:a + z:a", "x:z + x:a", "x:a - 1 + b",
  "g", "g + a", "g * b", "g:x", "g * x", "g:b - 1", "a + g:x:z", "flag", "flag - 1", "flag * a",
  ". - g - x", ".", "(. - g - zeros - k - MCP.1 - flag - z)^2", ". + x:a", "x^2", "x^2 + z",
  "I(x^2)", "x + I(x^2) + I(x^3)", "I(k^2)", "I(2 * x)", "I(x + z)", "I(x - z):a", "I(x/z)",
  "I(-x^2)", "I(2^-x)", "I(2^k^0.5)", "I((x + 1) * (z - 2))", "I(z%%2)", "I(-k%/%3)", "I(x/1e+05)",
  "I(x * 0.001)", "I(x * pi)", "I(x > 0)", "I(x > 0) * a", "I(x >= 0 & z < 5)", "I(x < -1 | z > 8)",
  "I(!flag)", 'I(a == "bea")', 'I(a != "bea"):x', 'I(a %in% c("ana", "bea"))', "I(k %in% 1:3)",
  "I(x * (x > 0))", "I(flag + 1)", "I(gappy > 10 & flag)", "I(gappy > 10 | flag)",
  "log(z)", "log(z, 2)", "log(z, base = 10) + log2(k)", "log1p(z) + log10(k)", "exp(x)",
  "sqrt(z) * a", "abs(x) + sin(z) + cos(z)", "floor(z) + ceiling(x) + round(z/7, 1)",
  "pmin(x, 0) + pmax(z, k, 3)", "ifelse(x > 0, z, 0)", 'ifelse(x > 0, "up", "down")',
  "is.na(gappy) + x", "as.numeric(flag)", "log(`Annual Income (k$)`) + MCP.1",
  "`Annual Income (k$)`:a", "factor(k)", "as.factor(k) * x", "factor(k) - 1", "factor(x > 0)",
  'factor(a, levels = c("caio", "ana", "bea"))',
  'factor(k, levels = c(10, 1, 2, 3, 4), labels = c("e", "a", "b", "c", "d"))',
  'relevel(a, "caio")', 'relevel(a, ref = "bea") * b', 'relevel(factor(k), ref = "3")',
  "relevel(factor(k), ref = 4)", "relevel(a, 2)", "I(k %in% 3:2)", 'I(h %in% c("north", "west"))',
  "0 + ifelse(x > 0, TRUE, FALSE)", 'factor(k, labels = c("a", "b", "c", "d", "e"))', "cut(k, 2)",
  "ordered(k)", "ordered(a) * x", "ordered(g)", "ordered(a):b", "cut(z, c(0, 2.5, 5, 20))",
  "cut(k, c(1, 3, 10), include.lowest = TRUE)", "cut(k, c(1, 3, Inf), right = FALSE)",
  "poly(x, 1)", "poly(x, 2)", "poly(z, 5)", "poly(x, degree = 3) * b", "poly(x, 3, raw = TRUE)",
  "poly(x, 2, raw = TRUE):a", "poly(x, 2):poly(z, 2)", "poly(log(z), 2)", "poly(x, 2) + gappy",
  "scale(x)", "scale(z, scale = FALSE)", "scale(z, center = FALSE)", "scale(z, center = 5, scale = 2)",
  "scale(gappy) + h", "scale(x) * scale(z)", "ns(x)", "ns(x, 2)", "ns(x, df = 4)", "ns(z, 3) * b",
  "ns(z, knots = c(3, 6))", "ns(z, 4, intercept = TRUE) - 1", "ns(gappy, 3)",
  "ns(z, df = 3, Boundary.knots = c(2, 8))", "ns(zeros, 4)", "bs(x)", "bs(x, df = 6)",
  "bs(z, degree = 1, knots = c(3, 5))", "bs(z, df = 5, degree = 2)", "bs(zeros, 6)",
  "bs(z, 5, intercept = TRUE) - 1", "x + offset(z)", "offset(log(z)) + a + offset(x)",
  "cbind(x, z)", "cbind(x, z):b", "gappy + h", "h * a"
)

set.seed(1)
random_terms <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(c("a", "b", "flag", "x", "z", "poly(k, 2)"), 1))
  operator <- sample(c("+", "+", "*", ":", "/", "%in%", "^", "-"), 1)
  left <- random_terms(depth - 1)
  if (operator == "^") return(sprintf("(%s + x)^2", left))
  if (operator == "-") return(sprintf("(%s + a:b:x:z - %s)", left, random_terms(0)))
  sprintf("(%s %s %s)", left, operator, random_terms(depth - 1))
}
random <- unique(replicate(120, paste0(random_terms(3), sample(c("", "", " - 1"), 1))))

sums <- function(frame, x) {
  row <- as.integer(rownames(x))
  offset <- model.offset(frame)
  x <- cbind(x, if (is.null(offset)) 0 else offset)
  values(crossprod(x, cbind(sin(row), 1 / row)))
}

store(lapply(paste("y ~", c(written, random)), function(text) {
  frame <- model.frame(as.formula(text), data, drop.unused.levels = TRUE)
  terms <- attr(frame, "terms")
  x <- model.matrix(terms, frame)
  later <- suppressWarnings(model.frame(terms, new, xlev = .getXlevels(terms, frame)))
  list(formula = text, names = I(colnames(x)), n = nrow(x), sums = sums(frame, x),
       new_sums = sums(later, model.matrix(terms, later)))
}), "matrices")
