import base64
import io
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import manyclass as mc
from tests.encoders import SHAPES, picture, write_photos
from tests.report.pages import data_of

TRAIN, _saved = "train --estimator logistic --param C=100 -o model", []


@pytest.fixture
def photos(cli):
    """The folder also holds `photos`, `new`, and a `model` of the first."""
    write_photos("photos")
    write_photos("new", 2, seed=1)
    if not _saved:
        cli("train photos -o model")
        _saved.append(Path("model").read_bytes())
    Path("model").write_bytes(_saved[0])
    return cli


def table_of(folder, name, **more):
    paths = sorted(Path(folder).glob("*/*"))
    pd.DataFrame({"path": paths, "kind": [path.parent.name for path in paths], **more}).to_csv(name, index=False)


def test_a_folder_is_predicted_with_each_files_name(photos):
    rows = photos("predict model new").rows
    assert [(row["file"], row["prediction"]) for row in rows] == [
        (f"{shape}/{name}", shape) for shape in SHAPES for name in ("0.png", "1.JPG")
    ]
    assert json.loads(photos("evaluate model new --json").out)["accuracy"] == 1


def test_so_are_single_files_even_without_an_extension(photos):
    shutil.copy("new/disc/1.JPG", "IMG_0001")
    rows = photos("predict model new/wedge/0.png IMG_0001 --explain").rows
    assert [(row["file"], row["prediction"]) for row in rows] == [("new/wedge/0.png", "wedge"), ("IMG_0001", "disc")]


def test_litter_is_passed_over_and_broken_images_are_named_and_counted(photos):
    before = photos(f"{TRAIN} photos") and photos("predict model new").rows
    for name in (".DS_Store", "Thumbs.db", "._0.png", "notes.txt", "broken.jpg"):
        Path("photos/disc", name).write_text("junk")
    said = photos(f"{TRAIN} photos").err
    assert "broken.jpg: it is in no known format" in said
    assert "Trained on 18 rows" in said
    assert "Skipped 1 row without an image that can be read" in said
    assert 'skipped 1 file without an image: "disc/notes.txt"' in said
    assert not re.search(r"Thumbs|DS_Store|\._0", said)
    after = photos("predict model new").rows
    assert [float(row["probability"]) for row in after] == pytest.approx(
        [float(row["probability"]) for row in before], abs=0.02
    )


@pytest.mark.parametrize(
    "flags", ["", "--top all --explain --set-coverage 0.8", "--priors estimate --min-precision 0.5"]
)
def test_predict_keeps_a_broken_images_row_without_a_prediction(photos, flags):
    Path("new/disc/05.png").write_bytes(Path("new/disc/0.png").read_bytes()[:100])
    result = photos(f"predict model new {flags}")
    assert "05.png: it is damaged" in result.err
    assert [bool(row["prediction"]) for row in result.rows] == [True, False] + [True] * 5
    blank = {name: cell for name, cell in result.rows[1].items() if cell}
    assert blank == {"file": "disc/05.png"} | ({"decision": "review"} if "precision" in flags else {})


def test_the_other_verbs_skip_and_count_it(photos):
    Path("new/disc/broken.png").write_text("junk")
    result = photos("evaluate model new --json")
    assert json.loads(result.out)["rows"] == 6
    for said in (result.err, photos("compare model model new").err, photos("calibrate model new -o again").err):
        assert "Skipped 1 row without an image" in said


def test_a_tables_paths_are_relative_to_it_or_to_the_working_folder(photos, monkeypatch):
    table_of("photos", "rows.csv", weight=range(18))
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace("disc/", "disc\\"))
    Path("elsewhere").mkdir()
    shutil.copy("rows.csv", "elsewhere")
    said = photos(f"{TRAIN} elsewhere/rows.csv --label kind --type path=image --verbose").err
    assert "Gave the embeddings the weight" in said
    assert "Cannot read" not in said
    monkeypatch.chdir("elsewhere")
    rows = photos("predict ../model ../rows.csv --keep kind --keep path").rows
    assert [row["prediction"] for row in rows] == [row["kind"] for row in rows]
    assert rows[0]["path"] == "photos/disc\\0.png"


def test_a_model_of_a_table_predicts_a_folder_and_an_empty_path_gets_no_prediction(photos):
    table_of("photos", "rows.csv")
    photos(f"{TRAIN} rows.csv --label kind --type path=image")
    assert [row["prediction"] for row in photos("predict model new").rows][::2] == list(SHAPES)
    Path("some.csv").write_text("id,path\n1,\n2,new/disc/0.png\n3,https://example.org/a.png\n")
    result = photos("predict model some.csv")
    assert [row["prediction"] for row in result.rows] == ["", "disc", ""]
    assert "nothing is downloaded" in result.err


def test_paths_that_are_not_typed_draw_a_hint(photos):
    table_of("photos", "rows.csv")
    assert 'Column "path" names image files' in photos(f"{TRAIN} rows.csv --label kind").err


def test_images_with_captions_are_images_unless_the_format_says_not(photos):
    for path in list(Path("photos").glob("*/*")):
        path.with_suffix(".txt").write_text(f"a {path.parent.name} number {path.stem}")
    assert '"image" as image' in photos(f"{TRAIN} photos").err
    assert '"text" as text' in photos(f"{TRAIN} photos --format texts").err
    assert "not trained on images" in photos("predict model new/disc/0.png", status=2).err


@pytest.mark.parametrize("flags", ["--label-separator |", "--estimator decision-tree", "--estimator naive-bayes"])
def test_other_kinds_of_label_and_model_take_images(photos, flags):
    table_of("photos", "rows.csv")
    photos(f"train rows.csv --label kind --type path=image -o model {flags} --report page.html")
    Path("new/disc/2.png").write_text("junk")
    found = [row["prediction"] for row in photos("predict model new").rows]
    assert found.pop(2) == ""
    assert sum(map(str.__eq__, found, sorted([*SHAPES] * 2))) >= 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model --text hello", "trained on images"),
        ("predict model empty", "holds no image"),
        ("train photos -o model --memory 2GB", "Images need all rows in one memory"),
        ("train train.csv --label label --type text=image -o model", "None of the images can be read"),
        ("evaluate model broken", "None of the images of broken can be read"),
    ],
)
def test_mistakes_get_a_clear_error(photos, line, message):
    Path("empty").mkdir()
    Path("broken/disc").mkdir(parents=True)
    Path("broken/disc/0.png").write_text("junk")
    assert message in photos(line, status=2).err


def thumbnails(html):
    return [
        Image.open(io.BytesIO(base64.b64decode(own))) for own in re.findall(r'data:image/jpeg;base64,([^"]+)', html)
    ]


def test_the_report_shows_each_rows_own_picture_and_not_where_it_lies(photos, tmp_path):
    photos(f"evaluate model {tmp_path / 'new'} --report page.html")
    rows = data_of(html := Path("page.html").read_text())["rows"]
    assert str(tmp_path) not in html
    for caption, address in zip(rows["text"], rows["picture"], strict=True):
        (image,) = thumbnails(address)
        assert mc.load("model").predict([image]).tolist() == [caption.split("/")[0]]
    assert len(rows["text"]) == 6
    photos(f"{TRAIN} photos --report page.html --no-rows")
    assert thumbnails(Path("page.html").read_text()) == []


def test_the_audit_names_and_shows_a_misfiled_picture(photos):
    picture("wedge", 50).save("photos/disc/<b>stray.png")
    assert photos("audit photos --estimator logistic --report page.html").rows[0]["file"] == "disc/<b>stray.png"
    html = Path("page.html").read_text()
    assert mc.load("model").predict(thumbnails(html)[:1]).tolist() == ["wedge"]
    assert "disc/&lt;b&gt;stray.png" in html


def test_an_encoder_takes_the_place_of_the_pixels(photos, image_encoder):
    assert "gave 16 features" in photos(f"{TRAIN} photos --embeddings {image_encoder} --device cpu").err
    assert json.loads(photos("evaluate model new --json --device cpu").out)["accuracy"] == 1
    assert image_encoder.name in photos("inspect model").out


def test_an_encoder_goes_to_the_columns_of_its_kind(photos, image_encoder, text_encoder):
    table_of("photos", "rows.csv", title=[f"a picture of something, number {n % 5}" for n in range(18)])
    both = f"{TRAIN} rows.csv --label kind --type path=image --embeddings"
    assert 'Encoded "path"' in photos(f"{both} {image_encoder}").err
    assert 'Encoded "title"' in photos(f"{both} {text_encoder}").err
    assert "not one of transformers for images" in photos(f"{TRAIN} photos --embeddings {text_encoder}", status=2).err
    assert "is for images" in photos(f"{TRAIN} train.csv --label label --embeddings {image_encoder}", status=2).err


def test_files_that_are_named_one_by_one_take_their_folders_as_labels(photos):
    assert "18 rows of 3 classes" in photos(TRAIN, *map(str, Path("photos").glob("*/*"))).err
