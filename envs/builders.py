"""The entry points of the registered tasks."""

from .arguments import reading_arguments
from .table_env import TableEnv
from .tasks.chain import chain
from .tasks.deep_sea import deep_sea
from .tasks.dirichlet_mdp import dirichlet_mdp
from .tasks.five_rooms import five_rooms
from .tasks.grid_world import grid_world
from .tasks.river_swim import river_swim
from .tasks.six_arms import six_arms, six_arms_v1
from .tasks.strens import strens_chain, strens_loop

for _build in (
    *(chain, deep_sea, dirichlet_mdp, five_rooms, grid_world),
    *(river_swim, six_arms, six_arms_v1, strens_chain, strens_loop),
):
    _entry = globals()[_build.__name__] = reading_arguments(_build)
    _entry.__module__ = __name__
    # Gymnasium reads the render modes from the entry point, before it has an environment.
    vars(_entry)["metadata"] = TableEnv.metadata
