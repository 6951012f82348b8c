"""Genetic ancestry with error bars that hold.

Names are imported on first use, so `import qhat` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qhat.model.errors import InputError, OutputError, QhatError
from qhat.model.version import __version__

if TYPE_CHECKING:
    from qhat.engine.build_panel import panel as panel
    from qhat.engine.demo import demo as demo
    from qhat.engine.estimate import estimate as estimate
    from qhat.engine.simulate import Simulation as Simulation
    from qhat.engine.simulate import simulate as simulate
    from qhat.engine.stored import inspect as inspect
    from qhat.engine.stored import load as load
    from qhat.engine.stored import save as save
    from qhat.io.memory import Genotypes as Genotypes
    from qhat.model.ancestry import Ancestry as Ancestry
    from qhat.model.panel import Panel as Panel

_HOMES = {
    "Ancestry": "model.ancestry",
    "Genotypes": "io.memory",
    "Panel": "model.panel",
    "Simulation": "engine.simulate",
    "demo": "engine.demo",
    "estimate": "engine.estimate",
    "inspect": "engine.stored",
    "load": "engine.stored",
    "panel": "engine.build_panel",
    "save": "engine.stored",
    "simulate": "engine.simulate",
}

__all__ = ["InputError", "OutputError", "QhatError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qhat' has no attribute {name!r}")
    return getattr(import_module(f"qhat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
