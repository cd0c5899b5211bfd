# The best partitions that Hartigan and Wong's algorithm finds, and the gap statistic.
source("common.R")
set.seed(1)

points <- function(call) {
  data <- table_named(call$data)
  scale(na.omit(data[call$columns]), scale = !isFALSE(call$scale))
}
on <- function(data, columns, ...) {
  list(data = data, columns = I(names(table_named(data))[columns]), ...)
}

calls <- list(
  on("wine", 1:13), on("wine", 1:4, scale = FALSE), on("penguins", 3:6), on("mixed", c(1:4, 10)),
  on("mall_customers.csv", 3:5), on("coimbra.csv", 1:9), on("mtcars.csv", 2:8),
  on("german_credit.csv", c(2, 5, 8, 11, 13))
)

store(lapply(calls, function(call) {
  x <- points(call)
  fits <- lapply(2:8, function(k) kmeans(x, k, iter.max = 100, nstart = 25))
  within <- sapply(fits, `[[`, "tot.withinss")
  best <- kmeans(x, 3, iter.max = 100, nstart = 1000)
  order <- order(-best$size, match(1:3, best$cluster))
  # Ten starts can miss the best partition of the data itself, so the gap uses the fits above.
  gap <- cluster::clusGap(x, kmeans, 6, B = 200, d.power = 2, nstart = 10, iter.max = 100,
                          verbose = FALSE)$Tab
  centres <- sweep(best$centers[order, ], 2, if (isFALSE(call$scale)) 1 else attr(x, "scaled:scale"), "*")
  list(call = call, within_ss = values(within), total_ss = best$totss,
       sizes = values(best$size[order]), own_ss = values(best$withinss[order]),
       centres = values(t(centres) + attr(x, "scaled:center")),
       gap = values(gap[, "E.logW"] - log(c(best$totss, within[1:5]) / 2)),
       gap_std_error = values(gap[, "SE.sim"]))
}), "centres_kmeans")
