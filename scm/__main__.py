"""`python -m scm`, which is how torchrun starts the command."""

import sys

from scm.cli import main

sys.exit(main())
