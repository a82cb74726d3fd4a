from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from ues.skills.lint.collisions import MAX_COLLISIONS_EACH, similar_pairs

WORDS = [letter * 3 for letter in "abcdefghi"]


@given(st.lists(st.sets(st.sampled_from(WORDS)), max_size=11), st.sampled_from([0.2, 0.5, 0.58, 1]))
def test_it_finds_what_comparing_every_pair_finds(sets, threshold):
    scores = [
        (i, j, len(a & b) / len(a | b)) for (i, a), (j, b) in combinations(enumerate(sets), 2) if a
    ]
    found = similar_pairs([" ".join(words) for words in sets], threshold)
    assert sorted(found) == [pair for pair in scores if pair[2] >= threshold]


def test_skills_from_one_template_do_not_make_every_pair():
    pairs = list(similar_pairs(["the same words"] * 500, 0.58))
    assert {pair.second for pair in pairs} == set(range(1, 500))
    assert len(pairs) <= 500 * MAX_COLLISIONS_EACH


def test_other_scripts_collide_too():
    assert list(similar_pairs(["Пишет протокол встречи", "пишет протокол встречи"], 0.58)) == [
        (0, 1, 1.0)
    ]
