"""From PyTorch's FX graphs to linalg. Only this package and `api.torch` import PyTorch."""
