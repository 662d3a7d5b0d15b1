import pytest

from manyclass.utils.errors import DataWarning
from tests.io.reading import cells_of, table_of

pytestmark = pytest.mark.filterwarnings("ignore::manyclass.utils.errors.DataWarning")

TEXTS = {
    "Polish": ("cp1250", ["proszę o zwrot za zamówienie", "aplikacja się zawiesiła", "przesyłka wciąż nie dotarła"]),
    "Czech": ("cp1250", ["žádost o vrácení peněz", "aplikace přestala fungovat", "zásilka ještě nedorazila"]),
    "Russian": ("cp1251", ["верните деньги", "приложение зависло", "посылка не пришла"]),
    "French": ("cp1252", ["problème défaut cassé", "prêt intérêt durée", "volé piraté accès"]),
    "German": ("cp1252", ["Ich möchte die Größe ändern", "Die App stürzt ab", "Überweisung fehlt"]),
    "names": ("cp1252", ["José", "España", "naïve"]),
    "pounds": ("cp1252", ["£20", "£30", "£4"]),
    "units": ("cp1252", ["20 °C", "30 µm", "4 m²"]),
    "Turkish": ("cp1254", ["iade istiyorum lütfen", "uygulama çöktü", "sipariş ulaşmadı"]),
    "Japanese": ("cp932", ["返金してください", "アプリが止まった", "荷物が届かない"]),
    "Chinese": ("gbk", ["请给我退款", "应用程序崩溃了", "包裹还没有到"]),
}


def content_of(texts):
    return "text;label\n" + "".join(f"{text};x{n}\n" for n, text in enumerate(texts))


@pytest.mark.parametrize("n_plain", [0, 3000])
@pytest.mark.parametrize("language", TEXTS)
def test_text_is_read_back_from_its_windows_code_page_and_from_unicode(tmp_path, language, n_plain):
    encoding, texts = TEXTS[language]
    texts = ["plain row"] * n_plain + texts * 20
    for own in (encoding, "utf-8", "utf-16", "utf-32"):
        assert cells_of(tmp_path / "data", content_of(texts).encode(own))["text"] == texts


def test_a_guess_is_shown_and_can_be_overruled(tmp_path):
    content = content_of(["Größe"]).encode("cp850")
    with pytest.warns(DataWarning, match="is not Unicode. Read as .*--encoding"):
        cells_of(tmp_path / "data", content)
    assert cells_of(tmp_path / "data", content, encoding="cp850")["text"] == ["Größe"]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("language", TEXTS)
def test_a_stray_byte_in_utf_8_is_refused_by_its_place(tmp_path, language, is_first):
    header, rows = content_of(TEXTS[language][1]).encode().split(b"\n", 1)
    parts = [b"it\x92s late;x\n", rows]
    with pytest.raises(ValueError, match='stray byte 0x92 in "it�s late;x"'):
        table_of(tmp_path / "data", header + b"\n" + b"".join(parts if is_first else parts[::-1]))


def test_control_characters_do_not_make_a_log_binary(tmp_path):
    texts = ["\x1b[31mfailed\x1b[0m", "\x1b[32mdone\x1b[0m"]
    assert cells_of(tmp_path / "data", content_of(texts))["text"] == texts


def test_each_file_of_a_folder_has_its_own_encoding(tmp_path):
    (tmp_path / "a").mkdir()
    texts = [" ".join(TEXTS[language][1]) for language in ("Polish", "French", "Russian")]
    for number, (text, encoding) in enumerate(zip(texts, ("cp1250", "cp1252", "utf-16"), strict=True)):
        (tmp_path / "a" / f"{number}.txt").write_bytes(text.encode(encoding))
    (tmp_path / "a" / "zeros.bin").write_bytes(bytes(100))
    assert cells_of(tmp_path)["text"] == texts
