"""Text: terms, vectors, search, classes, sentiment and topics."""

from betahat.documents.classifier import classifier
from betahat.documents.index import index
from betahat.documents.sentiment import sentiment
from betahat.documents.tokenize import tokenize
from betahat.documents.topics import topics
from betahat.documents.vectorize import vectorize

__all__ = ["classifier", "index", "sentiment", "tokenize", "topics", "vectorize"]
