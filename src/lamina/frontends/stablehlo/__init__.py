"""StableHLO and CHLO as linalg, tensor and scf ops."""
