import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXPECTED = {
    "quickstart": r"R² on new runs: (0\.9999|1\.0000)",
    "multiscale_paper": r"Lorenz z +dmd +\d+ +1\.[012]",
    "critical_scale": r"sin\(20πx\): the error reaches ε at σ = 0\.0[123]",
    "flow_field": r"adaptive +24 points.* worst \d\.\de-0[34]",
    "automl_flaml": r"Best learner: hdmr .* 0\.9[89]",
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_examples_print_their_results(path, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [path.name])
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(EXPECTED[path.stem], capsys.readouterr().out)


PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.stem)
def test_the_code_in_the_manual_runs(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    names = {"__name__": __name__}
    exec(compile("\n".join(blocks), str(page), "exec"), names)
    assert names["model"].n_features_in_ >= 1
