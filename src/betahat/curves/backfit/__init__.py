"""The parts of an additive model that is fitted by backfitting."""
