"""`python -m jwnn`."""

from jwnn.cli import main

raise SystemExit(main())
