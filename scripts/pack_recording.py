"""Packs what bench/record_example.py recorded into recorded/, which `--example` opens.

    python scripts/pack_recording.py OUT

It leaves out what the apps never show, such as prompts and the tuner's cache, and the recording
machine's folders. It changes no figure.
"""

import argparse
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

RECORDED = Path(__file__).parent.parent / "recorded"
SWEEP = "examples/sweep.json"
UNSHOWN = """
    DELETE FROM tuning_cache;
    DELETE FROM events WHERE kind IN ('strategy', 'verdict');
    DELETE FROM search_state WHERE kind = 'fact' AND name = 'ranking';
    INSERT INTO sources VALUES('', '');
    UPDATE model_calls SET system = '', prompt = '';
    DELETE FROM sources WHERE hash != '' AND hash NOT IN (SELECT source FROM experiments);
    UPDATE runs SET settings = json_remove(settings, '$.models.base_url');
"""


def dump(home: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for file in home.glob("store.sqlite*"):
            shutil.copyfile(file, Path(folder, file.name))
        with closing(sqlite3.connect(Path(folder, "store.sqlite"))) as store:
            store.executescript(UNSHOWN)
            (version,) = store.execute("PRAGMA user_version").fetchone()
            return "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    folders = (out / "folders.txt").read_text().splitlines()
    for name, text in [("store.sql", dump(out / "home")), (SWEEP, (out / SWEEP).read_text())]:
        for folder in folders:
            text = text.replace(f"{folder}/", "")
        (RECORDED / name).parent.mkdir(exist_ok=True)
        (RECORDED / name).write_text(text)


if __name__ == "__main__":
    main()
