"""Running a model over scenes: windows, runtimes, and merging at the seams."""
