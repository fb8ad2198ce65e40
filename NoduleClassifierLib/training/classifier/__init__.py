"""Teaching networks to tell malignant nodules from benign ones."""
