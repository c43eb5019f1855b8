"""The mutations still match the code. tests/slow/test_mutations.py applies them."""

import ast

from common.catalogue import TUTORIALS
from common.system import ROOT
from mutations import CLAIM_MUTATIONS, UNIT_TEST_MUTATIONS

MUTATIONS = {**CLAIM_MUTATIONS, **UNIT_TEST_MUTATIONS}


def test_every_tutorial_has_a_mutation():
    assert {mutation.tutorial for mutation in MUTATIONS.values()} == set(TUTORIALS)


def test_every_mutation_changes_the_code_of_its_tutorial():
    for name, mutation in MUTATIONS.items():
        source = TUTORIALS[mutation.tutorial].read_text(encoding="utf-8")
        mutated_source = source.replace(mutation.old, mutation.new)
        assert ast.dump(ast.parse(mutated_source)) != ast.dump(ast.parse(source)), name


def test_every_mutation_names_an_existing_claim():
    for mutation in CLAIM_MUTATIONS.values():
        assert mutation.find_claim()


def test_every_mutation_names_an_existing_test():
    for name, mutation in UNIT_TEST_MUTATIONS.items():
        path, function_name = mutation.test_id.partition("[")[0].split("::")
        assert f"\ndef {function_name}(" in (ROOT / path).read_text(encoding="utf-8"), name
