"""Every table and figure of the four papers, and the survey's uses."""

from importlib import import_module

from experiments import report

PAGES = (
    "robust_training",
    "double_neuron",
    "densities",
    "survey",
    "multiresolution",
    "classification",
)

arguments = report.options(__doc__).parse_args()
for page in PAGES:
    import_module(f"experiments.papers.{page}").main(arguments.data, arguments.write)
