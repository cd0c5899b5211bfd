# Principal components from prcomp. Signs are left as R gives them.
source("common.R")

# Whole numbers, so that Python builds exactly the same tables.
named <- function(x) setNames(as.data.frame(x), paste0("V", seq_len(ncol(x))))
tables$powers <- function() named(outer(1:30, 1:9, "^"))
tables$wide <- function() {
  named(outer(1:12, 1:40, function(i, j) (i * i * j + 7 * j * j * i + i) %% 101 + i * (j %% 3)))
}

measurements <- c("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")
chosen <- list(
  mixed = c("y", "y2", "x", "z", "gappy", "flag", "count", "Annual Income (k$)"),
  penguins = measurements, wine = 1:13, powers = 1:9, wide = 1:40,
  biomasa.txt = 4:18, coimbra.csv = 1:9, mtcars.csv = 1:11, mall_customers.csv = 3:5
)

cases <- list()
for (name in names(chosen)) {
  data <- table_named(name)[chosen[[name]]]
  x <- data.matrix(data)
  complete <- complete.cases(x)
  for (options in list(c(TRUE, TRUE), c(TRUE, FALSE), c(FALSE, TRUE), c(FALSE, FALSE))) {
    # In their own units the powers span more digits than prcomp keeps.
    if (name == "powers" && !options[2]) next
    if (!options[1] && !name %in% c("mixed", "wide")) next
    fit <- prcomp(x[complete, ], center = options[1], scale. = options[2])
    kept <- seq_len(min(sum(complete) - options[1], ncol(x)))
    cases[[length(cases) + 1]] <- list(
      call = list(data = name, center = options[1], scale = options[2]),
      columns = I(names(data)), n = sum(complete), std_dev = values(fit$sdev[kept]),
      rotation = values(fit$rotation[, kept]),
      rows = values(which(complete)[1:4]), scores = values(fit$x[1:4, kept])
    )
  }
}
store(cases, "projections")
