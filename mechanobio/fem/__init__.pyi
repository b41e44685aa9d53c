from .domain import Domain as Domain
from .parameters import Parameters as Parameters
from .probes import Probes as Probes
from .problem import Problem as Problem
