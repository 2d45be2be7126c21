"""`python -m monai_ext.cli`, which is how torchrun starts the command."""

import sys

from monai_ext.cli import main

sys.exit(main())
