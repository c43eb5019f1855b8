"""The solution to ../viterbi.py."""

import sys
from pathlib import Path
from typing import List

sys.path.append(str(Path(__file__).resolve().parents[3]))

from common import exercises

import numpy as np

Array = np.ndarray


def viterbi(emissions: Array, transitions: Array) -> List[int]:
    best_scores = emissions[0]
    backpointers = []
    for emission in emissions[1:]:
        scores = best_scores[:, None] + transitions  # [tag, next tag]
        backpointers.append(scores.argmax(axis=0))
        best_scores = scores.max(axis=0) + emission
    path = [int(best_scores.argmax())]
    for previous_tags in reversed(backpointers):
        path.append(int(previous_tags[path[-1]]))
    return path[::-1]


if __name__ == "__main__":
    exercises.check_viterbi(viterbi)
