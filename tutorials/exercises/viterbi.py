"""Write the Viterbi algorithm.

    ./birnn run tutorials/exercises/viterbi.py

A path has one tag for each step. Its score is the sum of emissions[t, tag] for each step, and
transitions[tag, next_tag] for each adjacent pair. Return the best path, as a list of tags.

    emissions     [steps, tags]
    transitions   [tags, tags]

Use dynamic programming. For each tag, keep the score of the best path that ends in it, and a
backpointer to the previous tag. Then backtrack from the best final tag. Tutorial 13 does this in
a graph.
"""

import sys
from pathlib import Path
from typing import List

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common import exercises

import numpy as np

Array = np.ndarray


def viterbi(emissions: Array, transitions: Array) -> List[int]:
    raise NotImplementedError  # your code goes here


if __name__ == "__main__":
    exercises.check_viterbi(viterbi)
