from pathlib import Path

import nbformat
import pytest

NOTEBOOK = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"


def test_the_notebook_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, 4).cells)


@pytest.mark.system
def test_the_notebook_runs_from_files_to_a_validated_signature(tmp_path):
    from nbclient import execute

    notebook = execute(nbformat.read(NOTEBOOK, 4), cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = [output.text for output in outputs if output.get("name") == "stdout"]
    assert "On 160 patients" in printed[-1] and "It beats the clinical model" in printed[-1]
    assert sum("image/svg+xml" in output.get("data", ()) for output in outputs) == 5
    assert len(list(tmp_path.glob("tutorial/*.html"))) == 3
