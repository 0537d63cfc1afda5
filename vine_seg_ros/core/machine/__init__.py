"""What this computer is and has: its processor, its memory and, on a Jetson, its release."""
