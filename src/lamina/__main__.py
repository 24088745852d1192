"""`python -m lamina`, for where the commands are not on PATH."""

import sys

from lamina.cli.main import main

sys.exit(main())
