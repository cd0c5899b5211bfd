# Trees from hclust and cluster::diana, and widths from cluster::silhouette.
source("common.R")
suppressMessages(library(cluster))

on <- function(data, columns, ...) list(data = data, columns = I(columns), ...)
every <- function(data, ..., without = character()) {
  on(data, setdiff(names(table_named(data)), without), ...)
}
mixed <- c("y", "x", "z", "gappy")
body <- c("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")
spending <- c("Age", "Annual Income (k$)", "Spending Score (1-100)")

tables_and_distances <- list(
  on("mixed", mixed),
  on("mixed", mixed, distance = "cosine"),
  on("mixed", c("k", "trials", "count"), distance = "manhattan", scale = FALSE),
  on("mixed", c("a", "y", "gappy", "flag", "k", "h"), distance = "gower"),
  every("wine", without = "cultivar"),
  every("wine", distance = "cosine", scale = FALSE),
  on("penguins", body, distance = "manhattan"),
  every("house_votes", distance = "gower"),
  on("mall_customers.csv", spending),
  on("mall_customers.csv", spending[2:3], scale = FALSE),
  on("mall_customers.csv", c("Gender", spending), distance = "gower"),
  every("soybean_small.csv", distance = "gower")
)

# daisy would take a logical column for an asymmetric one, in which two FALSE say nothing.
measured <- function(call) {
  data <- table_named(call$data)[call$columns]
  distance <- if (is.null(call$distance)) "euclidean" else call$distance
  if (distance == "gower") {
    data[] <- lapply(data, function(x) if (is.logical(x)) factor(x) else x)
    return(list(d = suppressWarnings(daisy(data, "gower")), rows = seq_len(nrow(data))))
  }
  rows <- which(complete.cases(data))
  x <- as.matrix(data[rows, ])
  if (is.null(call$scale)) x <- scale(x)
  cosine <- function() as.dist(1 - tcrossprod(x / sqrt(rowSums(x^2))))
  list(d = if (distance == "cosine") cosine() else dist(x, distance), rows = rows)
}

# The cuts are digits in a row, and a tree's heights are its top ones and a few sums.
summarised <- function(call, tree, d, coefficient) {
  h <- tree$height
  cuts <- lapply(c(`2` = 2, `3` = 3, `9` = 9), function(k) paste(cutree(tree, k), collapse = ""))
  list(call = call, top = values(tail(h, 12)), sums = c(sum(h), sum(h^2), sum(h * seq_along(h))),
       cuts = cuts, order = sum(tree$order * seq_along(tree$order)^2), coefficient = coefficient,
       cophenetic = cor(d, cophenetic(tree)))
}

merged <- function(call, linkage) {
  d <- measured(call)$d
  tree <- hclust(if (linkage == "centroid") d^2 else d, if (linkage == "ward") "ward.D2" else linkage)
  if (linkage == "centroid") tree$height <- sqrt(tree$height)
  coefficient <- if (!is.unsorted(tree$height)) coef.hclust(tree)
  summarised(c(call, linkage = linkage), tree, d, coefficient)
}

divided <- function(call) {
  d <- measured(call)$d
  tree <- diana(d)
  summarised(call, as.hclust(tree), d, tree$dc)
}

outlined <- function(call) {
  found <- measured(call)
  labels <- cutree(hclust(found$d, "average"), 6)
  widths <- silhouette(labels, found$d)
  list(call = call, labels = paste(labels, collapse = ""), first = values(widths[1:20, "sil_width"]),
       means = values(summary(widths)$clus.avg.widths), mean = summary(widths)$avg.width,
       neighbours = paste(widths[, "neighbor"], collapse = ""))
}

linkages <- c("single", "complete", "average", "ward", "ward.D", "centroid")
store(unlist(lapply(tables_and_distances, function(call) lapply(linkages, merged, call = call)),
             recursive = FALSE), "hierarchies_hclust")
store(lapply(tables_and_distances, divided), "hierarchies_diana")
store(lapply(tables_and_distances, outlined), "hierarchies_silhouette")
