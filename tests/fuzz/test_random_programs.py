import pytest

from fuzz.campaign import check_compiled, check_passes
from fuzz.loop_nests import check as check_loop_nest
from fuzz.schedule_campaign import check as check_schedule


@pytest.mark.parametrize("seed", range(140))
def test_the_memory_passes_keep_what_a_program_prints_and_free_each_buffer_once(seed):
    check_passes(seed)


@pytest.mark.parametrize("seed", range(1000, 1024))
def test_compiled_code_agrees_with_the_interpreter_and_is_clean_under_the_sanitizer(seed):
    check_compiled(seed)


@pytest.mark.parametrize("seed", range(50, 134))
def test_the_schedule_keeps_the_results_of_the_interpreter(seed):
    check_schedule(seed)


@pytest.mark.parametrize("seed", [*range(88), 718, 721, 2204, 2236, 4489, 4520, 70010])
def test_loop_nests_keep_every_bit(seed):
    check_loop_nest(seed, compiles=seed % 3 == 0 or seed >= 88)
