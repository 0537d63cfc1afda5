"""`vine-seg segment`: runs the pipeline over recordings, resumably, here or on a cluster."""
