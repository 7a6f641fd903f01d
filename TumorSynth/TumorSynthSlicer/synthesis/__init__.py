"""Running the engine on what the scene holds."""
