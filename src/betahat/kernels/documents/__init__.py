"""Loops over the bytes, the words and the postings of documents."""
