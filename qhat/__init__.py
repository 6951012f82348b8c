"""Genetic ancestry with error bars that hold.

Names are imported on first use, so `import qhat` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qhat.model.errors import InputError, OutputError, QhatError
from qhat.model.version import __version__

if TYPE_CHECKING:
    from qhat.engine.build_panel import panel as panel
    from qhat.engine.convert import convert as convert
    from qhat.engine.demo import demo as demo
    from qhat.engine.estimate import estimate as estimate
    from qhat.engine.export import export as export
    from qhat.engine.frequencies.adjust import adjust as adjust
    from qhat.engine.frequencies.designs import FrequencySimulation as FrequencySimulation
    from qhat.engine.frequencies.designs import simulate_frequencies as simulate_frequencies
    from qhat.engine.frequencies.local import local as local
    from qhat.engine.frequencies.panels import frequency_panel as frequency_panel
    from qhat.engine.frequencies.settings import Reading as Reading
    from qhat.engine.frequencies.similarity import fst as fst
    from qhat.engine.frequencies.summix import summix as summix
    from qhat.engine.reading import GenotypeOptions as GenotypeOptions
    from qhat.engine.simulate import Simulation as Simulation
    from qhat.engine.simulate import simulate as simulate
    from qhat.engine.stored import inspect as inspect
    from qhat.engine.stored import load as load
    from qhat.engine.stored import save as save
    from qhat.io.memory import Genotypes as Genotypes
    from qhat.model.adjusted import Adjusted as Adjusted
    from qhat.model.ancestry import Ancestry as Ancestry
    from qhat.model.local import LocalAncestry as LocalAncestry
    from qhat.model.mixture import Mixture as Mixture
    from qhat.model.panel import Panel as Panel

_HOMES = {
    "Adjusted": "model.adjusted",
    "Ancestry": "model.ancestry",
    "FrequencySimulation": "engine.frequencies.designs",
    "GenotypeOptions": "engine.reading",
    "Genotypes": "io.memory",
    "LocalAncestry": "model.local",
    "Mixture": "model.mixture",
    "Panel": "model.panel",
    "Reading": "engine.frequencies.settings",
    "Simulation": "engine.simulate",
    "adjust": "engine.frequencies.adjust",
    "convert": "engine.convert",
    "demo": "engine.demo",
    "estimate": "engine.estimate",
    "export": "engine.export",
    "frequency_panel": "engine.frequencies.panels",
    "fst": "engine.frequencies.similarity",
    "inspect": "engine.stored",
    "load": "engine.stored",
    "local": "engine.frequencies.local",
    "panel": "engine.build_panel",
    "save": "engine.stored",
    "simulate": "engine.simulate",
    "simulate_frequencies": "engine.frequencies.designs",
    "summix": "engine.frequencies.summix",
}

__all__ = ["InputError", "OutputError", "QhatError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qhat' has no attribute {name!r}")
    return getattr(import_module(f"qhat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
