import betahat as bh

EXAMPLES = {
    "kmeans": lambda d: bh.kmeans(d, 3, columns=["x", "y", "gappy", "flag"], starts=20),
    "kmodes": lambda d: bh.kmodes(d, 4, columns=["a", "b", "k", "h"], missing="category", starts=5),
    "kprototypes": lambda d: bh.kprototypes(d, 2, starts=5),
    "choose_k": lambda d: bh.choose_k(d, columns=["x", "y"], max_k=4, references=5, starts=3),
}
