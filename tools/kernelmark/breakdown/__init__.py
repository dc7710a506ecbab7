"""Which kernel of a step to work on, and what that would save."""
