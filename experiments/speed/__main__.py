"""Time every model, trainer and job, cold and warm, beside its fastest peer."""

import time
from importlib import import_module

from experiments import report

PARTS = {
    "step": "experiments.step_speed",
    "sweeps": "experiments.speed.sweeps",
    "batch": "experiments.speed.batch",
    "trainers": "experiments.speed.trainers",
    "models": "experiments.speed.models",
    "jobs": "experiments.speed.jobs",
    "prediction": "experiments.speed.prediction",
    "commands": "experiments.speed.commands",
    "waiting": "experiments.waiting",
    "fit": "experiments.fit_speed",
}


def main() -> None:
    parser = report.options(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    report.publish("speed.md", "machine", f"On {report.machine()}.", arguments.write)
    for part in arguments.parts or PARTS:
        start = time.perf_counter()
        import_module(PARTS[part]).run(arguments.write)
        print(f"\n({part} took {time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
