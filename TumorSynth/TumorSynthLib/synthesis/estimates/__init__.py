"""Makes the smooth output of the fill network look measured."""
