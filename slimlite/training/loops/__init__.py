"""The loops that run training steps, and what they need to start, show and save."""
