"""To be written."""

from contextlib import nullcontext as compiled_programs
