"""What the nodes share: start-up and shutdown, parameters, QoS and the image subscription."""
