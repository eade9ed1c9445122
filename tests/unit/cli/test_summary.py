from priorscope.cli.summary import shortened


def test_a_shortened_summary_ends_in_no_table_or_sentence():
    lines = ["== e ==", "One.", "  a", "  b", "Two is", "long.", "  c", "  d", "  e", "Three.", "Four.", "The page"]
    kept = {room: shortened(lines, room) for room in range(5, len(lines))}
    assert {each[-3] for room, each in kept.items() if room > 5} == {"  b", "  e"}
    assert all(len(each) <= room and each[-1] == "The page" for room, each in kept.items())
