"""Live models, through litellm."""
