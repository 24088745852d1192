"""The part of GPU code generation that all back ends share."""
