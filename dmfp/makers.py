"""What `dmfp` offers from `dmfp_agents` and `dmfp_envs`."""

from dmfp_agents import load_agent as load_agent
from dmfp_agents import make_agent as make_agent
from dmfp_agents import save_agent as save_agent
from dmfp_agents.deep.sb3 import from_sb3 as from_sb3
from dmfp_envs import from_arrays as from_arrays
