"""What a staged system gives to outages.py. Its labels are model-labelled."""
import dataclasses
from collections.abc import Callable

from staging.site import Site


@dataclasses.dataclass
class Incident:
    name: str
    seconds: float
    stage: Callable[[Site, float], object]  # returns when the trouble is over
    # The cause. Words are alternatives; a function also stands for whatever it calls.
    kinds: str
    containers: str
    functions: str = ""  # none where no stack can show it
    mend: Callable[[Site], object] | None = None  # after the snapshot
    calm_before: float = 12


@dataclasses.dataclass
class System:
    start: Callable[[Site], object]
    front: str  # the container that takes the load, on port 80
    paths: list[str]
    rate: float
    incidents: list[Incident]
    harmless: list[Callable[[Site], object]]  # deploys and cron jobs, for the calm hour
