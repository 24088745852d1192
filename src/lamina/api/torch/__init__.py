"""Calling compiled code from PyTorch: exported programs, and the back end of `torch.compile`."""
