"""Scores, on plain arrays and COCO records."""
