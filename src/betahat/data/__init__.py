"""Files, frames and Dask as one Source. The only code that knows frame libraries."""
