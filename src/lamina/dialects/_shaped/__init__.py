"""What the tensor and memref dialects share."""
