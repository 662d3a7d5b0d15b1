import subprocess
import sys
from importlib.metadata import version

import pandas as pd

from manyclass.cli.main import run
from tests.support import tickets


def last_line(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_training_on_text_imports_no_library_that_it_does_not_use_and_leaves_them_usable(tmp_path):
    texts, labels = tickets(60)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "a.csv", index=False)
    code = """
import sys
from manyclass.cli.main import run
assert not run(sys.argv[1:])
unused = {"pandas", "polars", "scipy.stats", "scipy.optimize", "scipy.cluster", "sklearn.metrics", "matplotlib"}
unused &= set(sys.modules)
import pandas
from sklearn.utils import fixes
print(sorted(unused), fixes.pd.Series is pandas.Series, int(fixes._mode([1, 2, 2])[0][0]))
"""
    assert last_line(code, "train", tmp_path / "a.csv", "--label", "label", "-o", tmp_path / "model") == "[] True 2"


def test_help_imports_no_numerical_library():
    code = "import sys; from manyclass.cli.main import run; run(['train', '--help']); print('numpy' in sys.modules)"
    assert last_line(code) == "False"


def test_the_version_is_the_installed_one(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"manyclass {version('manyclass')}\n"
