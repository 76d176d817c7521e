"""What an identification found, as figures and as text."""

from collections.abc import Iterator

from jwnn._support.component import static
from jwnn.data.sampling import described
from jwnn.data.summary import PerTarget, Summary


class PlantSummary(Summary):
    """Errors are RMSEs on held-out blocks of time, less their spikes, in the user's units."""

    model: str = static()
    members: int = static()
    form: str = static()  # this and the next four describe the best member
    order: int = static()
    input_lags: int = static()
    delays: tuple[int, ...] = static()
    units: int = static()
    dt: float | None = static()
    history: int = static()  # the fewest samples that a simulation starts from
    warmup: int = static()  # and the most that it reads
    validation: str = static()
    held_out_error: PerTarget = static()
    linear_error: PerTarget | None = static()  # None for a structural model, and after a stream
    outliers: tuple[int, ...] = static()
    changes: tuple[int, ...] = static(default=())  # lasting ones that a stream has found
    stuck_rows: tuple[int, ...] = static(default=())  # that a stream has not learnt from
    season: int | None = static(default=None)  # of a structural model; 1 for none
    calendar: str = static(default="")  # how stamps count; unless it is empty, dt is in seconds

    def lines(self) -> Iterator[tuple[str, str]]:
        many = f"{self.members} members; the best is " * (self.members > 1 and not self.season)
        yield "model", many + self.model
        if any(self.delays):
            yield "delay", ", ".join(map(str, self.delays)) + " sample(s)"
        if self.dt:
            yield "sample time", described(self.dt, self.calendar)
        yield "warm-up", f"{self.history} to {self.warmup} samples"
        yield "held out", self.validation
        kind = "  free-run error" if self.inputs else "  forecast error"
        for index, (target, spikes) in enumerate(zip(self.target, self.outliers, strict=True)):
            linear = self.linear_error and f" (a linear model has {self.linear_error[index]:.4g})"
            yield "target", target
            yield kind, f"{self.held_out_error[index]:.4g}{linear or ''}"
            if self.changes:
                yield "  lasting changes", str(self.changes[index])
            if any(self.stuck_rows):
                yield "  stuck", f"{self.stuck_rows[index]} rows, which were not learnt"
            yield "  spikes", f"{spikes} ({spikes / self.rows_used:.1%} of the rows)"
