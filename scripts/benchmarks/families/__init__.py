"""Task families. A seed draws a task, and also how it is written down.

There are two families of each kind. Changing one makes scores incomparable.
"""

from . import bandits, continuing, decoys, operations, rare_states, sequences

TUNING = {
    "lock": sequences.lock,
    "inventory": operations.inventory,
    "rare-bandit": bandits.rare_bandit,
    "vaults": rare_states.vaults,
    "river": decoys.river,
    "garnet": continuing.garnet,
}
HELD_OUT = {
    "key-door": sequences.key_door,
    "queue": operations.queue,
    "offers": bandits.offers,
    "ladder": rare_states.ladder,
    "treasures": decoys.treasures,
    "rings": continuing.rings,
}
"""No agent's default was tuned on these. docs/results.md names the choices that they prompted."""
FAMILIES = TUNING | HELD_OUT
