# Shared by the reference scripts, which are run from this folder: Rscript NAME.R
suppressMessages(library(jsonlite))
invisible(Sys.setlocale("LC_ALL", "C.UTF-8"))

read_table <- function(path) {
  read.csv(path, stringsAsFactors = TRUE, check.names = FALSE, encoding = "UTF-8")
}

tables <- list(
  mixed = function() read_table("mixed.csv"),
  penguins = function() read_table("../../src/betahat/datasets/penguins.csv"),
  wine = function() read_table("../../src/betahat/datasets/wine.csv"),
  house_votes = function() read_table("../../src/betahat/datasets/house_votes.csv")
)

# Other public data sets are not shipped, and are read from a folder beside the checkout.
table_named <- function(name) {
  if (name %in% names(tables)) return(tables[[name]]())
  path <- file.path("../../../shared/data", name)
  if (endsWith(name, ".txt")) {
    return(read.table(path, header = TRUE, stringsAsFactors = TRUE, check.names = FALSE,
                      na.strings = ""))
  }
  read.csv(path, stringsAsFactors = TRUE, check.names = FALSE, na.strings = c("", "NA"))
}

converged <- glm.control(epsilon = 1e-10, maxit = 500)

# A case is the arguments of betahat's call. R's glm takes its standard errors from the weights of
# the iteration before the last, and a smaller epsilon would hide aliasing. So it is restarted from
# its own answer until that stands still.
fit_case <- function(case, data = table_named(case$data)) {
  arguments <- list(as.formula(case$formula), data = data)
  if (!is.null(case$weights)) arguments$weights <- str2lang(case$weights)
  if (is.null(case$family)) return(do.call("lm", arguments))
  arguments$control <- converged
  link <- if (is.null(case$link)) list() else list(link = case$link)
  if (case$family == "negative_binomial") {
    arguments$control$epsilon <- 1e-13
    return(suppressWarnings(do.call(MASS::glm.nb, c(arguments, lapply(link, as.name)))))
  }
  name <- switch(case$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", case$family)
  arguments$family <- do.call(name, link)
  arguments$start <- case$start
  for (round in 1:40) {
    fit <- suppressWarnings(do.call("glm", arguments))
    arguments$start <- ifelse(is.na(coef(fit)), 0, coef(fit))
  }
  fit
}

# One case a line, so that a change shows as a small difference.
store <- function(cases, name) {
  lines <- vapply(cases, function(case) {
    as.character(toJSON(case, digits = I(13), auto_unbox = TRUE, na = "null", null = "null"))
  }, "")
  writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"),
             paste0(name, ".json"), useBytes = TRUE)
}

values <- function(x) I(unname(as.vector(x)))

case <- function(data, formula, ...) list(data = data, formula = formula, ...)
on_mixed <- function(formula, ...) case("mixed", formula, ...)
