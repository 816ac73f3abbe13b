import pytest

from bandit_gym import read_table
from tests.bandit_gym.data.helpers import (
    read_rewards,
)


@pytest.mark.parametrize(
    "text",
    [
        "arm\tpay\tseen\na\t12.5\t[1, 2, 3, 4, 5]\nb\t3.25\t[1, 2, 3, 4, 5]\n",
        "home;arm;pay\n1 Elm St, Oslo, NO;a;12.5\n2 Oak St, Rome, IT;b;3.25\n",
        "arm|pay\na|12.5\nb|3.25",
        "age arm pay\n41 a 12.5\n55 b 3.25\n",
        '  arm     pay  city\n    a    12.5  "New  York" \n    b\t3.25  Oslo\n',
        'arm, note, pay\n"a", "one, two", 12.5\n"b", "three", 3.25\n',
        'arm,note,pay\na,"two\nlines",12.5\rb,5" nail,3.25\r\n',
        "arm,pay\na,12.5,\nb,3.25,\n",
        "sep=;\narm;pay\na;12,5\nb;3,25\n",
        "arm\tpay\na\t12,5\nb\t3,25\n",
        "arm pay\na 12,5\nb 3,25\n",
        '{"arm": "a", "pay": 12.5, "seen": [1, 2]}\n\n{"pay": "3.25", "arm": "b"}\n',
    ],
)
def test_separators_and_quoting_are_detected(write_file, text):
    assert (
        read_rewards(write_file(text)) == read_rewards(read_table(write_file(text))) == [12.5, 3.25]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("arm,pay,x\na,1,2\n\nb,2\na,1,2\n", "line 4 has 2 fields, but line 1 has 3"),
        ("arm,pay,x\na,1,5,\nb,2,3\na,1,2\n", "line 2 has 4 fields, but line 1 has 3"),
        ("arm,pay,x\na,1\nb,2,3\na,1,2\n", "line 2 has 2 fields"),
        ('arm,pay,x\na,1,"two\nlines"\n \nb,2\n', "line 5 has 2 fields"),
        ('Title\narm,pay,x\na,1,"two\nlines"\n \nb,none,3\n', "line 6: 'none' is not a plain"),
        ('arm,pay,x\na,1,2\nb,2,"open\na,3,4\nb,4,5\n', "line 3 has a quote"),
        ('arm,pay,x\na,1,"open\nb,2,3\na,3,"again\n', "line 2 has a quote"),
        ('{"arm": "a", "pay": 1}\n{"arm": "b", "pay"\n', "line 2 is not one complete JSON object"),
        ('{"arm": "a", "pay": 1}\n{"arm": "b"}\n', "line 2: an empty cell"),
        ('[{"arm": "a", "pay": 1}]', "one JSON array"),
        ("% Made up\n\n@RELATION offers\n@attribute arm {a,b}\n@data\na,1\n", "an ARFF file"),
        ("1:2:0.4 | a c\n3:0.5:0.2 | b d\n", "line 2 is not in Vowpal Wabbit's --cb_adf"),
        ("shared |User age:3\n|Action a\n", "a Vowpal Wabbit log without"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not text"),
    ],
)
def test_malformed_file_raises_with_cause_and_line_number(write_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_rewards(write_file(content))


def test_ambiguous_separator_requires_sep(write_file):
    path = write_file("a;b,1\nc;d,2\n")
    with pytest.raises(ValueError, match="sep="):
        read_table(path, header=False)
    assert read_table(path, header=False, sep=";").frame[0].tolist() == ["a", "c"]
    assert read_table(write_file("a;12,5\nb;3,25\n"), header=False).sep == ";"


@pytest.mark.slow
def test_line_numbers_are_correct_in_large_files(write_file):
    rows = f'a,1,"{"x" * 200_000}"\n \n' * 50
    assert len(read_rewards(write_file(f"arm,pay,note\n{rows}"))) == 50
    with pytest.raises(ValueError, match="line 102: 'none'"):
        read_rewards(write_file(f"arm,pay,note\n{rows}b,none,\n"))
    with pytest.raises(ValueError, match="line 2 has a quote"):
        read_rewards(write_file('arm,pay,note\na,1,"open\n' + "b,2,shut\n" * 1_000_000))
