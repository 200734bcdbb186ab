"""Moves, one file each, in the order of a sweep. `move.py` says what a move supplies."""

from unmix.samplers.marginal.moves import birth_death, gibbs, mala, mode_jump, random_walk, split_merge

MOVES = (
    birth_death.BIRTH_DEATH,
    birth_death.RELOCATION,
    split_merge.SPLIT_MERGE,
    random_walk.RANDOM_WALK,
    gibbs.GIBBS,
    mode_jump.MODE_JUMP,
    mala.MALA,
)
