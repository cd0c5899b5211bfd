"""The parts of a figure: scales, marks, lettering and their layout, all on matplotlib."""
