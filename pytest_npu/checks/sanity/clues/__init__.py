"""Signs for and against salad. Each module's `clues(text)` yields those of one sort."""

Clue = tuple[int, float]  # a place in the text, and a weight: above 0 for salad, below 0 against
