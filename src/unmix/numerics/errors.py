"""The error for a bad row, which front ends reword to name the file's line."""


class RowError(ValueError):
    """Something is wrong with one row. `row` counts from 0 among the rows as they were given."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(int(row), problem)
        self.row = int(row)
        self.problem = problem

    def __str__(self) -> str:
        return f"Row {self.row + 1} (index {self.row}): {self.problem}"
