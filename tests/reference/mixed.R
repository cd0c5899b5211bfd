# Generates mixed.csv: columns of every kind, and a response for every family.
set.seed(20270102)
n <- 160
x <- round(rnorm(n), 3)
z <- round(runif(n, 1, 9), 3)
a <- sample(c("ana", "bea", "caio"), n, TRUE)
b <- sample(c("high", "low"), n, TRUE)
g <- sample(sprintf("g%02d", 1:12), n, TRUE)
eta <- 0.6 * x - 0.15 * (z - 5) + 0.5 * (a == "bea") - 0.4 * (b == "low")
trials <- rpois(n, 9) + 1
exposure <- round(runif(n, 0.5, 4), 2)
successes <- rbinom(n, trials, plogis(eta + rnorm(n, sd = 0.4)))
gappy <- round(rnorm(n, 10, 3), 2)
gappy[sample(n, 14)] <- NA
data <- data.frame(
  y = round(3 + 2 * eta + 0.5 * x * (a == "caio") + rnorm(n, sd = 0.4 + z / 8), 3),
  y2 = round(1 - eta + rnorm(n), 3),
  x, z, k = sample(c(1:4, 10), n, TRUE), a, b, g, flag = runif(n) < 0.4, gappy,
  h = ifelse(runif(n) < 0.06, NA, sample(c("north", "south", "west"), n, TRUE)),
  w = round(rgamma(n, 3, 3), 2) + 0.05, w0 = sample(0:3, n, TRUE),
  event = rbinom(n, 1, plogis(eta)), rare = rbinom(n, 1, exp(eta / 3 - 1.5)),
  successes, trials, exposure, count = rpois(n, exposure * exp(1 + eta / 2)),
  burst = rnbinom(n, size = 1.5, mu = exp(1.5 + eta / 2)),
  cost = round(rgamma(n, 5, 5 / exp(1 + eta / 4)), 3),
  zeros = round(pmax(0, rnorm(n, 0.1)), 2),
  "Annual Income (k$)" = round(rlnorm(n, 4, 0.4)), "MCP.1" = round(runif(n), 3),
  check.names = FALSE
)
write.csv(data, "mixed.csv", row.names = FALSE, quote = FALSE)
