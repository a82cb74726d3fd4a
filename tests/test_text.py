from ues.text import cut_end, cut_middle, encodable


def test_only_a_longer_text_is_cut():
    assert cut_end("abc", 3) == cut_middle("abc", 3) == "abc"
    assert cut_end("abcd", 3) == "abc..."
    assert cut_middle("abcdef", 3, "|") == "a|ef"
    assert cut_middle("abcdef", 0, "|") == "|"


def test_half_a_surrogate_pair_is_replaced():
    assert encodable("é\ud83d") == "é?"
