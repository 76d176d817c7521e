"""The suites, in the order of the report."""

from experiments.accuracy.classes import CLASSES
from experiments.accuracy.plants import PLANTS
from experiments.accuracy.series import SERIES
from experiments.accuracy.streams import STREAMS
from experiments.accuracy.tables import REGRESSION, TABLES

SUITES = {suite.name: suite for suite in (TABLES, REGRESSION, CLASSES, PLANTS, SERIES, STREAMS)}
