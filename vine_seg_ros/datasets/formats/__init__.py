"""One module for each label format; `reading` tells the formats apart."""
