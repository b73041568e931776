"""Gymnasium environments on orslot's C++ core. Importing the package registers them."""

import gymnasium

from orslot._core import InputError
from orslot.cluster import ClusterEnv
from orslot.jobs import JobsEnv
from orslot.picture import save_png

__all__ = ["ClusterEnv", "InputError", "JobsEnv", "save_png"]

gymnasium.register("orslot/Jobs-v0", "orslot.jobs:JobsEnv")
gymnasium.register("orslot/Cluster-v0", "orslot.cluster:ClusterEnv")
