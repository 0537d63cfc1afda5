"""Makes the networks' training batches from labels: splitting, sampling and augmentation."""
