"""What the nodes share: start-up and shutdown, parameters, QoS, image input, threads, warnings."""
