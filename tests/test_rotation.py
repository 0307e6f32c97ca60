from collections import Counter

from tests import rotation

NODEIDS = [f"tests/{file}.py::test[{at}]" for file in "abc" for at in range(12)]


def running(turn, nodeids=NODEIDS):
    return set(nodeids) - set(rotation.resting(nodeids, turn))


def test_each_test_has_one_turn_and_the_turns_are_of_one_size():
    turns = [running(turn) for turn in range(rotation.TURNS)]
    assert Counter(nodeid for turn in turns for nodeid in turn) == Counter(NODEIDS)
    assert {len(turn) for turn in turns} == {9}


def test_a_file_that_is_run_alone_keeps_its_turns():
    assert running(1, NODEIDS[12:24]) == running(1) & set(NODEIDS[12:24])


def test_the_turn_follows_the_commit_unless_it_is_given(monkeypatch):
    found = []
    for commit in (b"f" * 39 + b"1\n", b"f" * 39 + b"2\n"):
        monkeypatch.delenv(rotation.VARIABLE)
        monkeypatch.setattr("subprocess.check_output", lambda *_, commit=commit, **__: commit)
        found.append(rotation.current_turn())
    monkeypatch.setenv(rotation.VARIABLE, "3")
    assert [*found, rotation.current_turn()] == [1, 2, 3]
