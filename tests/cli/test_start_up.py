import subprocess
import sys
from importlib.metadata import version

import pytest

from manyclass.cli.main import run
from tests.cli.conftest import ticket_table


def last_line(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def imported_by(command, unwanted):
    """Those of the `unwanted` modules that the command imports."""
    code = f"""
import sys
from manyclass.cli.main import main
try:
    main()
except SystemExit as ending:
    assert not ending.code
print(sorted({set(unwanted.split())} & set(sys.modules)))
"""
    return last_line(code, *command.split())


def test_training_on_text_imports_no_library_that_it_does_not_use(cli):
    unwanted = "pandas polars scipy.stats scipy.cluster numpy.f2py sklearn.metrics matplotlib jinja2 distributed"
    assert imported_by("train train.csv --label label --ignore id --ignore amount -o model", unwanted) == "[]"


@pytest.mark.parametrize(
    "rows",
    [
        "test.csv --keep id --top 2 --set-coverage 0.9 --priors estimate",
        "test.jsonl",
        "test.parquet -o out.parquet",
        "--text card",
    ],
)
def test_prediction_imports_no_scikit_learn_scipy_or_solver(cli, rows):
    cli("train train.csv --label label -o model" + " --ignore id --ignore amount" * ("--text" in rows))
    ticket_table(30).to_json("test.jsonl", orient="records", lines=True)
    ticket_table(30).to_parquet("test.parquet")
    unwanted = "sklearn scipy.sparse scipy.stats scipy.special manyclass.solvers pandas"
    assert imported_by(f"predict model {rows}", unwanted) == "[]"


def test_evaluation_imports_no_scikit_learn_automatic_choice_or_report(trained):
    assert imported_by("evaluate model test.csv", "sklearn manyclass.auto manyclass.report polars") == "[]"


def test_help_imports_no_numerical_library():
    code = "import sys; from manyclass.cli.main import run; run(['train', '--help']); print('numpy' in sys.modules)"
    assert last_line(code) == "False"


def test_the_version_is_the_installed_one(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"manyclass {version('manyclass')}\n"
