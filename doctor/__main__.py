import sys

from zoodoctor.cli import main

sys.exit(main())
