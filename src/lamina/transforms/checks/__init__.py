"""The checks that keep a call from taking its process down. `runtime_checks` has upstream's."""
