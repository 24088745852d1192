"""Front ends. Each turns programs of another form into linalg on tensors."""
