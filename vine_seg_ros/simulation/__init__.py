"""A synthetic vineyard with exact ground truth. Metres; x along the rows, y left, z up."""
