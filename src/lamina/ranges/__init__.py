"""What is known of indices and other integers."""
