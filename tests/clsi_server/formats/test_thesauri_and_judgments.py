import io

import pytest

from clsi_server.errors import InvalidInput
from clsi_server.formats.judgments import judged_queries, read_qrels, read_queries
from clsi_server.formats.synonyms import read_synonyms


def source(text):
    return lambda: io.BytesIO(text.encode())


def synonyms(text):
    return read_synonyms(io.StringIO(text))


def test_solr_rules_become_groups():
    found = synonyms("# note\n\ntv, television \ni pod,i-pod => ipod\n1\\,000, thousand\nalone\nc#, c sharp\n")
    assert found.groups == [["tv", "television"], ["i pod", "i-pod", "ipod"], ["1,000", "thousand"], ["c#", "c sharp"]]
    assert ["line 4" in found.warnings[0], "line 6" in found.warnings[1]] == [True, True]


@pytest.mark.parametrize(
    "text",
    [
        "s(100000001,1,'cat''s paw',n,1,0).\ns(100000001,2,'pawn',n,2,0).\ns(100000002,1,'alone',n,1,3).\n",
        "  1 A licence, in numbered lines  \n  2   \n"
        "00000001 03 n 02 cat's_paw 0 pawn(a) 1 000 | a gloss, with commas  \n00000002 03 n 01 alone 0 000 | gloss  \n",
    ],
    ids=["Prolog", "database"],
)
def test_wordnet_synsets_become_groups(text):
    assert synonyms(text).groups == [["cat's paw", "pawn"]]


@pytest.mark.parametrize(
    ("text", "part"),
    [("a, b\na => b => c\n", "Line 2"), ("s(1,1,'a',n,1,0).\nb, c\n", "Line 2"), ("a; b\n", "no synonyms")],
)
def test_bad_synonyms_are_refused(text, part):
    with pytest.raises(InvalidInput, match=part):
        synonyms(text)


@pytest.mark.parametrize(
    "text",
    [
        "query-id\tcorpus-id\tscore\n1\td1\t2\n1\td2\t-1\n2\td1\t0\n",
        "\ufeff1 0 d1 2\r\n\r\n1  Q0  d2  -1\r\n2\t0 d1 0",
        "query;document;grade\n1;d1;2.0E+00\n1;d2;-1\n2;d1;0\n",
        "Judgments\n\nquery,document,grade\n1,d1,2\n1,d2,-1\n2,d1,0\n",
        "score,query-id,corpus-id,note\n2,1,d1,x\n-1,1,d2,\n0,2,d1,\n",
    ],
)
def test_judgments_are_read_in_each_form(text):
    assert read_qrels(source(text)) == {"1": {"d1": 2, "d2": -1}, "2": {"d1": 0}}


@pytest.mark.parametrize("text", ["1 0 d1 1\n1 0 d2 high\n", "1 0 d1 1\n1 0 d1 2\n", "1 d1 1\n1 Q0 d1 1 9.5 run\n"])
def test_a_bad_judgment_is_refused_with_its_line(text):
    with pytest.raises(InvalidInput, match="Line 2"):
        read_qrels(source(text))


@pytest.mark.parametrize(
    "text",
    [
        '{"_id":"51","text":"R&D aid"}\n{"_id":52,"text":"tea"}\n',
        "qid\tquery\n51\tR&D aid\n\n52\ttea\n",
        "id;text\n51;R&D aid\n52;tea\n",
        "<top>\n<num> Number: 051\n<title> Topic: R&D\n aid\n<desc> More.\n</top>\n"
        "<top><num>52</num><title>tea</title></top>",
        '<topics><topic number="51"><query>R&amp;D aid</query></topic>'
        '<topic number="52"><query>tea</query></topic></topics>',
    ],
)
def test_queries_are_read_in_each_form(text):
    assert judged_queries(read_queries(source(text)), ["51", "52", "53"]) == {"51": "R&D aid", "52": "tea"}


def test_queries_may_end_in_an_empty_column():
    assert read_queries(lambda: io.BytesIO(b"1\theart attack\t\n")) == {"1": "heart attack"}
