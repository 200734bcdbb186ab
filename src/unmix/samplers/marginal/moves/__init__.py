"""Moves, one file each, in the order of a sweep. `move.py` says what a move supplies."""

from unmix.samplers.marginal.moves import (
    birth,
    gibbs,
    glide,
    langevin,
    leap,
    refit,
    reweigh,
    switch,
    walk,
    window,
)

MOVES = (
    birth.BIRTH,
    birth.RELOCATE,
    window.WINDOW,
    walk.WALK,
    reweigh.REWEIGH,
    gibbs.GIBBS,
    leap.LEAP,
    langevin.LANGEVIN,
    glide.GLIDE,
    refit.REFIT,
    switch.SWITCH,
)
