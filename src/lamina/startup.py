"""When Lamina was imported. The cache tells by this whether its source has changed since."""

import time

IMPORTED_AT = time.time_ns()
