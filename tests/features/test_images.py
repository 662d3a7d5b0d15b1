import io
import json
import pickle
import shutil
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone

import manyclass as mc
from manyclass.data.image_io import Unreadable, load_image
from manyclass.features.embeddings.pretrained.torch_vision import TorchVision
from tests.encoders import SHAPES, picture, write_image_encoder, write_photos

WEDGE = picture("wedge")
GREY = WEDGE.convert("L")


def plain(*cells):
    return mc.ImageFeatures().fit_transform(list(cells))


def as_bytes(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def gap(first, second):
    """As a share of the distance between two shapes."""
    rows = plain(first, second, WEDGE, picture("disc"))
    return np.linalg.norm(rows[0] - rows[1]) / np.linalg.norm(rows[2] - rows[3])


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "GIF", "PPM", "JPEG2000"])
def test_a_lossless_format_gives_the_pictures_own_features(format):
    assert gap(as_bytes(WEDGE, format), WEDGE) == 0


@pytest.mark.parametrize(("format", "mode"), [("JPEG", "RGB"), ("JPEG", "CMYK"), ("WEBP", "RGB"), ("AVIF", "RGB")])
def test_a_lossy_one_gives_its_pixels_nearly(format, mode):
    found = load_image(as_bytes(WEDGE.convert(mode), format, quality=95), 64)
    assert np.abs(np.asarray(found, int) - np.asarray(WEDGE)).mean() < 5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("tag", "turn"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270"), (5, "TRANSPOSE")])
def test_a_picture_is_turned_upright_by_its_tag(format, tag, turn):
    (exif := Image.Exif())[0x0112] = tag
    found = load_image(as_bytes(WEDGE.transpose(Image.Transpose[turn]), format, exif=exif), 64)
    assert np.abs(np.asarray(found, int) - np.asarray(WEDGE)).mean() < 8


@pytest.mark.parametrize(
    "cell",
    [
        as_bytes(GREY, "PNG"),
        as_bytes(GREY.convert("LA"), "PNG"),
        as_bytes(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PNG"),
        as_bytes(Image.fromarray((np.asarray(GREY) * (4095 / 255)).round().astype(np.uint16)), "TIFF"),
        as_bytes(Image.fromarray(np.asarray(GREY).astype(">u2") * np.array(257, ">u2")), "TIFF"),
        as_bytes(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"),
        np.asarray(GREY),
        np.asarray(GREY)[..., None] / 255,
        np.asarray(GREY, int),
    ],
    ids=["8 bits", "alpha", "16 bits", "12 of 16", "big-endian", "floats", "array", "float array", "int array"],
)
def test_grey_of_any_depth_is_the_same_picture(cell):
    assert gap(cell, GREY.convert("RGB")) == 0


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_what_is_transparent_is_white_whatever_lies_under_it(mode):
    pixels = np.zeros((20, 20, 4), np.uint8)
    pixels[5:15, 5:15] = 255, 0, 0, 255
    found = np.asarray(load_image(as_bytes(Image.fromarray(pixels).convert(mode), "PNG"), 64))
    assert (found[0, 0].tolist(), found[10, 10].tolist()) == ([255, 255, 255], [255, 0, 0])


def test_a_phones_heic_is_read():
    found = load_image(Path(__file__).parents[1] / "fixtures" / "wedge.heic", 64)
    assert np.abs(np.asarray(found, int) - np.asarray(WEDGE)).mean() < 5


def test_size_matters_little_and_one_pixel_is_a_picture():
    assert gap(as_bytes(WEDGE.resize((3000, 2000), Image.Resampling.NEAREST), "JPEG", quality=98), WEDGE) < 0.5
    assert np.isfinite(plain(Image.new("1", (1, 1)), Image.new("RGB", (5000, 1)))).all()


def png_claiming(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    whole = as_bytes(WEDGE, "PNG")
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no known format"),
        (b"<html>", "no known format"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "no known format"),
        (as_bytes(WEDGE, "JPEG")[:-300], "damaged or cut short"),
        (png_claiming(13_000), "over 150,000,000 pixels"),
        (png_claiming(10**6), "over 150,000,000 pixels"),
        (None, "no such file"),
    ],
    ids=["empty", "page", "postscript", "cut", "large", "absurd", "absent"],
)
def test_an_unreadable_file_is_named_and_gives_zeros(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.warns(UserWarning, match=rf"bad\.jpg: .*{cause}") as heard:
        rows = plain(WEDGE, tmp_path / "bad.jpg", None)
    assert (rows.any(axis=1).tolist(), len(heard)) == ([True, False, False], 1)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["PNG", "JPEG", "GIF", "TIFF", "WEBP"]), st.integers(0, 250), st.integers(0, 255))
def test_any_changed_byte_gives_a_picture_or_a_cause(format, place, value):
    content = bytearray(as_bytes(WEDGE, format))
    content[place % len(content)] = value
    try:
        found = load_image(bytes(content), 64).mode
    except Unreadable as fault:
        found = str(fault)
    assert found == "RGB" or found.startswith("it ")


def test_paths_frames_and_stacked_arrays_agree(tmp_path):
    paths = write_photos(tmp_path, 2)
    features = mc.ImageFeatures().fit(paths)
    rows = features.transform(paths)
    for X in (list(map(str, paths)), pd.DataFrame({"path": paths}), [Image.open(path) for path in paths]):
        assert_array_equal(pickle.loads(pickle.dumps(features)).transform(X), rows)
    assert_array_equal(clone(features).set_params(n_jobs=2).fit_transform(paths), rows)
    assert_array_equal(features.transform(np.stack([np.asarray(WEDGE)] * 2)), plain(WEDGE, WEDGE))
    assert len(set(features.get_feature_names_out())) == rows.shape[1]
    with pytest.raises(ValueError, match="single path"):
        features.transform(paths[0])


@pytest.mark.parametrize(
    "form", [list, lambda paths: list(map(str, paths)), lambda paths: list(map(Image.open, paths))]
)
def test_the_main_job_knows_a_list_of_images(tmp_path, form):
    paths = write_photos(tmp_path)
    model = mc.AutoClassifier("logistic").fit(form(paths), [path.parent.name for path in paths])
    assert list(model.features_.types_.values()) == ["image"]
    assert model.predict([picture(shape, 99) for shape in SHAPES]).tolist() == list(SHAPES)


@pytest.mark.parametrize("kind", ["Dinov2Model", "ViTForImageClassification", "CLIPModel"])
def test_an_encoder_gives_the_vectors_of_transformers(tmp_path, kind):
    import torch
    import transformers

    folder, images = write_image_encoder(tmp_path, kind), [picture(shape) for shape in SHAPES]
    model = getattr(transformers, kind).from_pretrained(folder)
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(images, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        if kind == "CLIPModel":
            expected = model.visual_projection(model.vision_model(pixels).pooler_output)
        else:
            expected = model.base_model(pixels).last_hidden_state[:, 0]
    for device in (None, "cuda" if torch.cuda.is_available() else "cpu"):
        found = mc.ImageFeatures(folder, device=device).fit_transform(images)
        assert_allclose(found, torch.nn.functional.normalize(expected), atol=2e-3 if device == "cuda" else 1e-5)


def test_an_image_is_encoded_once_wherever_it_lies_and_again_if_it_changes(image_encoder, tmp_path, monkeypatch):
    counts, vectors, paths = [], TorchVision.vectors, write_photos(tmp_path / "a", 3)
    monkeypatch.setenv("MANYCLASS_VECTOR_CACHE", str(tmp_path / "vectors"))
    first = mc.ImageFeatures(image_encoder).fit_transform(paths)
    monkeypatch.setattr(TorchVision, "vectors", lambda self, own: counts.append(len(own)) or vectors(self, own))
    moved = sorted(shutil.move(tmp_path / "a", tmp_path / "b").glob("*/*"))
    picture("wedge", 77).save(moved[0])
    second = mc.ImageFeatures(image_encoder).fit_transform(moved)
    assert (counts, (first != second).any(axis=1).tolist()) == ([1], [True] + [False] * 8)


def test_with_an_encoder_too_every_unreadable_file_is_named(image_encoder, tmp_path):
    for name in ("one.jpg", "two.jpg"):
        (tmp_path / name).write_bytes(as_bytes(WEDGE, "JPEG")[:-300])
    cells = [tmp_path / "one.jpg", WEDGE, tmp_path / "two.jpg", tmp_path / "none.jpg", Image.new("L", (50_000, 1))]
    with pytest.warns(UserWarning, match="Cannot read") as heard:
        rows = mc.ImageFeatures(image_encoder).fit_transform(cells)
    assert (rows.any(axis=1).tolist(), len(heard)) == ([False, True, False, False, True], 3)


def test_no_code_or_pickle_of_an_encoder_is_run(image_encoder, tmp_path, monkeypatch):
    folder = shutil.copytree(image_encoder, tmp_path / "encoder")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for change in (own, {"attn_implementation": "them/kernel"}, {"quantization_config": {"quant_method": "fp8"}}):
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(ValueError, match="needs code of its own"):
            mc.ImageFeatures(folder).fit([WEDGE])
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match="no weights as safetensors"):
        mc.ImageFeatures(folder).fit([WEDGE])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("module", "extra"), [("skimage.feature", "images"), ("transformers", "vision")])
def test_a_missing_extra_names_its_install_command(image_encoder, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf"pip install 'manyclass\[{extra}\]'"):
        mc.ImageFeatures(image_encoder if extra == "vision" else None).fit([WEDGE])


def test_a_report_shows_a_frames_pictures_only_if_they_were_typed_so(tmp_path):
    paths = write_photos(tmp_path)
    table, labels = pd.DataFrame({"path": map(str, paths)}), [path.parent.name for path in paths]
    for kind in ("image", "text"):
        model = mc.AutoClassifier("logistic", params={"C": 1}, types={"path": kind}).fit(table, labels)
        assert ("data:image/jpeg" in mc.Report.from_training(model, table).html) == (kind == "image")
