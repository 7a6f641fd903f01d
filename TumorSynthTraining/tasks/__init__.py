"""What each network learns: its examples, losses and validation."""
