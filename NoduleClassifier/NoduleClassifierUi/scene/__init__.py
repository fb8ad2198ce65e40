"""What the scene stores, and how its nodes become marks and results."""
