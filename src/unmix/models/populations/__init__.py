"""`kernel="auto"` for one column: the model, its scale and power, and fusing into populations."""
