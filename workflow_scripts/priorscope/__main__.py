import sys

from priorscope.cli.main import main

sys.exit(main())
