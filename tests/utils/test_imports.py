import sys
from importlib import import_module

import pytest

from manyclass.utils.imports import deferring


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/slow.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("shop", "shop.slow"):
        sys.modules.pop(name, None)


def test_a_deferred_module_is_imported_when_it_is_first_used():
    with deferring("shop.slow"):
        stand_in = import_module("shop.slow")
    assert "shop.slow" not in sys.modules
    assert not hasattr(sys.modules["shop"], "slow")
    assert stand_in.answer == 42
    assert sys.modules["shop.slow"].__file__.endswith("slow.py")


def test_a_module_that_is_used_within_the_block_stays_imported():
    with deferring("shop.slow"):
        assert import_module("shop").slow.answer == 42
    assert sys.modules["shop"].slow is sys.modules["shop.slow"]
    assert vars(sys.modules["shop.slow"])["answer"] == 42


def test_a_module_that_is_not_installed_still_fails_to_import():
    with deferring("shop.absent"), pytest.raises(ModuleNotFoundError):
        import_module("shop.absent")
