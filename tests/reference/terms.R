# Weights from tm, and stems from SnowballC.
source("common.R")
suppressMessages(library(tm))
set.seed(1)
texts <- replicate(15, paste(sample(paste0("word", letters), sample(3:20, 1), TRUE, 1 / 1:26), collapse = " "))
counts <- DocumentTermMatrix(VCorpus(VectorSource(texts)))
case <- function(options, weights) list(options = options, matrix = unname(as.matrix(weights)))
cases <- list(
  case(list(weighting = "counts"), counts),
  case(list(weighting = "binary"), weightBin(counts)),
  case(list(tf = "length", idf = "log2"), weightTfIdf(counts)),
  case(list(idf = "log2"), weightTfIdf(counts, normalize = FALSE)),
  case(list(tf = "augmented", idf = "log2"), as.matrix(weightSMART(counts, "atn")) * (as.matrix(counts) > 0))
)
words <- list(
  english = "running flies easily connection studies",
  spanish = "muñecas izquierda corriendo canciones rápidamente niños",
  portuguese = "informações crianças correndo felizmente coração",
  french = "continuellement chevaux mangeaient", german = "häuser laufenden kindern",
  russian = "книгами красивая бежали", italian = "mangiando bambini", finnish = "taloissa kirjoja"
)
stems <- Map(function(text, language) {
  list(text = text, stems = SnowballC::wordStem(strsplit(text, " ")[[1]], language))
}, words, names(words))
stored <- list(texts = texts, terms = Terms(counts), cases = cases, stems = stems,
               distances = unname(as.matrix(dist(as.matrix(counts)))))
writeLines(toJSON(stored, digits = NA, auto_unbox = TRUE), "terms.json")
