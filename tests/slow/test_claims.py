"""birnn verify on every tutorial. Some claims train a model of their own."""

from common.catalogue import TUTORIALS
from helpers import assert_quick_claims_pass

import pytest


@pytest.mark.parametrize("number", TUTORIALS)
def test_verify_passes_all_quick_claims(quick_run, tmp_path, number):
    assert_quick_claims_pass(quick_run, tmp_path, number)
