"""The gpu dialect as code for this processor, as requests to a device, and as code for NVIDIA."""
