"""Each origin's format, in a few rows."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from public_data import matlab, mulan, proteins, r_tables, texts, wordnet
from public_data.files import read_pictures, summary_of, write
from tests.public_data.origins import arff_file, handwriting, matlab_file, mulan_header, r_file, tarred, zipped


def rows(table):
    return table.to_numpy().tolist()


def lines(table):
    return table.to_csv(index=False).splitlines()


def test_posts_lose_their_other_headers_and_their_addresses():
    post = b"From: a@b.edu\nSubject: Re: caf\xe9 \nLines: 2\n\n\nIn <1$2@x.y.z>, ask m!e@b.com.\n\n3 @ $4 \n\n"
    parts = texts.news20(tarred({"top/data/20news-bydate-test/sci.med/7": post}))
    assert rows(parts["test.csv.gz"]) == [["sci.med", "Re: café\n\nIn <<email>>, ask <email>.\n\n3 @ $4 "]]


def test_posts_are_shuffled_from_the_order_of_their_numbers():
    members = {f"top/data/20news-bydate-train/sci.med/{number}": b"Subject: %d" % number for number in (100, 99, 98)}
    assert list(texts.news20(tarred(members))["train.csv.gz"].text) == ["100\n\n", "99\n\n", "98\n\n"]


def test_no_member_of_an_archive_is_unpacked_and_no_link_is_followed(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    (tmp_path / "private").write_text("Subject: private")
    monkeypatch.chdir(tmp_path / "inner")
    group = "top/data/20news-bydate-train/sci.med"
    members = {"../escaped": b"x", f"{group}/1": str(tmp_path / "private"), f"{group}/2": b"Subject: a"}
    assert rows(texts.news20(tarred(members))["train.csv.gz"]) == [["sci.med", "a\n\n"]]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inner", "private"]


def test_questions_gain_their_coarse_class():
    corpus = zipped({"qc/train.txt": b"LOC:city Where is K\xf6ln ?\n", "qc/test.txt": b"NUM:dist How far ?\n"})
    assert rows(texts.trec(corpus)["train.csv.gz"]) == [["LOC:city", "LOC", "Where is Köln ?"]]


def test_a_story_has_each_of_its_topics_once():
    members = {"cats.txt": "test/9 oil\ntraining/1 wheat corn wheat\n", "test/9": "Up", "training/1": " A\n b\n\n"}
    parts = texts.reuters(zipped({f"reuters/{name}": content for name, content in members.items()}))
    assert [rows(part) for part in parts.values()] == [[["corn|wheat", "A\n b"]], [["oil", "Up"]]]


def test_a_noun_is_labelled_by_its_first_hypernym():
    nouns = ["  1 Licence", "01 03 n 01 entity 0 000 | all  ", "02 03 n 01 big_cat 0 001 @ 01 n 0000 | a cat  "]
    nouns += [f"1{n} 05 n 02 lion 0 Leo_{n} 1 003 ~ 09 n 0000 @i 02 n 0000 @ 01 n 0000 | roars  " for n in range(5)]
    files = wordnet.wordnet(zipped({"wordnet/data.noun": "\n".join(nouns), "wordnet/LICENSE": "terms"}))
    train, test = rows(files["train.csv.gz"]), rows(files["test.csv.gz"])
    assert (len(test), sorted(train + test)) == (1, [["big cat.02", f"lion, Leo {n}: roars"] for n in range(5)])
    assert (rows(files["taxonomy.csv.gz"]), files["LICENSE"]) == ([["big cat.02", "entity.01"]], b"terms")


def test_domains_are_joined_to_their_families_and_only_large_superfamilies_are_split():
    fasta = b">d5\nW\n>d4/a.1.2.3\nAC\nDE\n>d3\nF\n>d2\nG\n>d1\nH\n>unlisted\nK\n"
    files = proteins.scop40(fasta, b"d1\ta.1.2.1\nd2\ta.1.2.1\nd3\ta.1.2.1\nd4\ta.1.2.3\nd5\tb.1.1.1\nd6\tb.1.1.1\n")
    assert rows(files["all.csv.gz"])[3] == ["a.1.2", "a", "a.1", "a.1.2.3", "d4", "ACDE"]
    assert [len(table) for table in files.values()] == [5, 3, 1]


def test_phonemes_are_split_by_the_speakers_prefix():
    frame = pd.DataFrame({"x.1": [0.5, 2.0], "g": ["aa", "sh"], "speaker": ["test.a", "train.b"]})
    assert [lines(part) for part in r_tables.phoneme(r_file(frame)).values()] == [
        ["label,x.1,speaker", "sh,2.0,train.b"],
        ["label,x.1,speaker", "aa,0.5,test.a"],
    ]


def test_a_written_letter_is_a_row_with_its_pixels_row_by_row():
    pictures = np.zeros((3, 16, 8), np.int32)
    pictures[1, 2, 3] = 1
    table = matlab.ocr(handwriting([(0, "abz", pictures), (7, "cde", 0 * pictures)]))["all.csv.gz"]
    assert rows(table.iloc[2:4, :4]) == [[1, 3, 0, "z"], [2, 1, 7, "c"]]
    assert list(table.columns[4:][table.iloc[1, 4:] == 1]) == ["p19"]


def test_every_ninth_view_trains_and_stands_upright(tmp_path):
    X = np.zeros((20, 1024))
    X[:, 1] = 0.2
    path = tmp_path / "images.tar.gz"
    write(matlab.coil20(matlab_file(X=X, Y=np.repeat([1, 2], 10)))[path.name], path)
    pictures = read_pictures(path)
    training = [name for name in pictures if name.startswith("train")]
    assert training == [f"train/object_0{code}/view_0{view}.png" for code in (1, 2) for view in (0, 9)]
    assert_array_equal(pictures["test/object_02/view_01.png"][:2, :2], [[0, 0], [51, 0]])
    assert summary_of(path)[:2] == (20, 2)


def test_mulans_flags_become_lists_and_its_numbers_keep_their_spelling():
    dense = arff_file(["f", "g"], ["b", "a"], ["68,0.00001,1,1", "0.5,0,0,1"])
    table = mulan.numbers(dense, dense, mulan_header("ab"))["test.csv.gz"]
    assert lines(table) == ["label,f,g", "a|b,68,0.00001", "a,0.5,0"]
    sparse = arff_file(["10", "cell", "web"], ["A", "B"], ["{0 1,1 0,2 1,4 1}"], kind="{0,1}")
    assert rows(mulan.words(sparse, sparse, mulan_header("AB"))["test.csv.gz"]) == [["B", "10 web"]]
