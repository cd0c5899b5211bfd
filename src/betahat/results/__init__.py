"""What every result does: print, plot, report, save and load."""
