"""How well ``auto`` predicts."""
