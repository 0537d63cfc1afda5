"""What the nodes share: start-up and shutdown, parameters, QoS, image input, threads, warnings."""

__all__ = ["image_input", "parameters", "process", "ros", "shutdown", "throttled_warning", "worker"]
