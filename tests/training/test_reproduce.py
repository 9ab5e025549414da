"""`mcaunet reproduce`."""

import shutil

from mcaunet_training.paper.tables import TABLES
from mcaunet_training.paper.variants import VARIANTS
from napari_mcaunet.cli.main import main
from napari_mcaunet.model.card import read_card


def test_every_row_of_every_table_has_its_variant_and_figures():
    assert all(
        row.architecture in VARIANTS and len(row.paper) == len(t.columns) for t in TABLES.values() for row in t.rows
    )


def test_reproduce_prints_both_figures_and_resumes_on_the_same_data_only(data, tmp_path, capsys):
    (recipe := tmp_path / "tiny.toml").write_text('based_on = "paper-ct"\nsteps = 1\nbatch = 2\nsize = 32\ncrop = 32')
    output = tmp_path / "runs"

    def reproduce(folder):
        return main(
            [*map(str, ["reproduce", "folds", "--data", folder, "--folds", 0, "--recipe", recipe, "-o", output])]
        )

    assert reproduce(data / "ct-slices") == 0
    first, (model,) = capsys.readouterr().out, output.glob("*/*.safetensors")
    written = model.stat().st_mtime_ns
    assert all(text in first for text in ("| MCA-UNet | 7.7 |", "(63.4)", "average dice", "(53.7) |"))
    assert (output / "table-folds.png").stat().st_size > 5000
    assert read_card(model).training["slices"] == 80
    moved = shutil.copytree(data / "ct-slices", tmp_path / "ct-slices", copy_function=shutil.copyfile)
    assert (reproduce(moved), capsys.readouterr().out, model.stat().st_mtime_ns) == (0, first, written)
    shutil.copyfile(moved / "labels/slice_001.png", moved / "labels/slice_002.png")
    assert reproduce(moved) == 1
    assert "holds runs on other data" in capsys.readouterr().err
