"""Evaluating claims on runs of their tutorials."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple, Sequence

from ..errors import CommandError, UserError
from .claims import FAILS, Claim
from .tutorial_runs import TutorialRun, run_tutorial

_MAX_ERROR_LENGTH = 200


class ClaimResult(NamedTuple):
    claim: Claim
    measured: Any  # an error message if the measurement failed; None if it was skipped
    verdict: str
    is_error: bool = False  # whether `measured` is an error message


def evaluate_claims(
    claims: Sequence[Claim], runs_directory: Path, full: bool, huge: bool
) -> list[ClaimResult]:
    """Return a result for each claim. Claims with the same tutorial and arguments share one run.

    Args:
        claims: The claims to evaluate.
        runs_directory: Where to create the run directories.
        full: Whether to evaluate the claims with needs = "full", instead of skipping them.
        huge: The same for needs = "huge".
    """
    is_enabled = {"": True, "full": full, "huge": huge}
    runs: dict[tuple[str, ...], TutorialRun | CommandError] = {}
    results = []
    for claim in claims:
        if not is_enabled[claim.needs]:
            results.append(ClaimResult(claim, None, f"needs --{claim.needs}"))
            continue
        command = (claim.tutorial, *claim.run)
        if command not in runs:
            runs[command] = _try_run_tutorial(claim, runs_directory)
        results.append(_evaluate_claim(claim, runs[command]))
    return results


def _try_run_tutorial(claim: Claim, runs_directory: Path) -> TutorialRun | CommandError:
    try:
        return run_tutorial(claim.tutorial, claim.run, runs_directory)
    except UserError:  # such as an unreachable dataset, which says nothing about the claim
        raise
    except CommandError as error:
        return error


def _evaluate_claim(claim: Claim, run: TutorialRun | CommandError) -> ClaimResult:
    if isinstance(run, CommandError):
        return _create_error_result(claim, run)
    try:
        measured = claim.measure(run)
    except Exception as error:  # a claim that cannot be measured fails
        return _create_error_result(claim, error)
    return ClaimResult(claim, measured, claim.get_verdict(measured))


def _create_error_result(claim: Claim, error: Exception) -> ClaimResult:
    message = f"{type(error).__name__}: {error}"[:_MAX_ERROR_LENGTH]
    return ClaimResult(claim, message, FAILS, is_error=True)
