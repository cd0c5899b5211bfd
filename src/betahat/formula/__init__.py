"""The formula language: parser, terms, contrasts and the frozen Design."""
