"""`vine-seg doctor`: a `report` of the `machine` and each runtime's `timing` and `agreement`."""
