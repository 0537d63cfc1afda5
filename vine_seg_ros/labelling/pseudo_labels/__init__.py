"""`vine-seg pseudo-label`: a teacher network gives every box a mask.

The entry point is `pseudo_label.pseudo_label`. To add a teacher, see `teachers.train_teacher`.
"""

__all__ = ["pseudo_label"]
