"""`vine-seg adapt`: `adapt` fine-tunes both networks on a project, and `report` compares them."""

__all__ = ["adapt"]
