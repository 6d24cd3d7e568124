"""A workbench for learning controllers.

Describe a plant, train a controller, test it against fairly tuned classical ones, and export it as C::

    result = upright.Study.load("double-pendulum").run()
    print(result)
    result.controllers["refined"].export("firmware")
"""

from upright._native import VERSION as __version__
from upright._native import Controller, Exported, Navigator, Rig
from upright.errors import Error, InputError, JobError, UprightWarning
from upright.fit import Fit, identify
from upright.linear import dlqr, lqr
from upright.study import Part, Results, Study, analyze, merge, studies

__all__ = [
    "Controller",
    "Error",
    "Exported",
    "Fit",
    "InputError",
    "JobError",
    "Navigator",
    "Part",
    "Results",
    "Rig",
    "Study",
    "UprightWarning",
    "__version__",
    "analyze",
    "dlqr",
    "identify",
    "lqr",
    "merge",
    "studies",
]
