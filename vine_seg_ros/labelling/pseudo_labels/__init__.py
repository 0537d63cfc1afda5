"""`vine-seg pseudo-label`: a teacher network gives every box a mask."""
