"""`python -m TumorSynthLib` is the `tumorsynth` command."""

import sys

from .cli import main

sys.exit(main())
