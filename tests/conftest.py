import gc
import os
import re
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from manyclass.utils import threads
from manyclass.utils.threads import thread_count
from tests.encoders import write_image_encoder, write_sentence_model, write_text_encoder
from tests.support import SOLVERS, force_solver, skip_without_data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _serial_references():
    """The reference optimisers make thousands of tiny BLAS calls, which threads slow tenfold."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def _small_fits_take_one_thread(request, monkeypatch):
    """With a worker on every core, a small fit's threads would only contend. A test of threads sets `n_jobs`."""
    if "real_data" not in request.fixturenames:
        monkeypatch.setattr(threads, "thread_count", lambda n_jobs: thread_count(n_jobs or 1))


@pytest.fixture(scope="session", autouse=True)
def _no_vectors_in_the_users_cache():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MANYCLASS_VECTOR_CACHE", "off")
        yield


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return write_text_encoder(tmp_path_factory.mktemp("text-encoder"))


@pytest.fixture(scope="session")
def sentence_model(tmp_path_factory):
    return write_sentence_model(tmp_path_factory.mktemp("sentence-model"))


@pytest.fixture(scope="session")
def image_encoder(tmp_path_factory):
    return write_image_encoder(tmp_path_factory.mktemp("image-encoder"))


@pytest.fixture(params=SOLVERS)
def solver(request, monkeypatch):
    force_solver(monkeypatch, request.param)
    return request.param


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("MANYCLASS_DATA", ""))
    if not (folder / "banking77").is_dir():
        skip_without_data("MANYCLASS_DATA does not name a folder with the real data sets; `make data` fetches them all")
    return folder.resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """scikit-learn's checks fit a model hundreds of times, which is slow for a search or a joint margin."""
    for item in items:
        if re.search(
            r"checks_pass\[(AutoClassifier|Calibrated|Hierarchical|MultiLabel\(\)|\w+\((C='cv'|multi_class))", item.name
        ):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Training from disk collects garbage between its stages, and would visit every test's parameters each time."""
    gc.freeze()
