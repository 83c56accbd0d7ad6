"""Which files count as inputs of the user's code. The modules are invented."""

import sqlite3

import pytest

from pairbench.inputs.file_digests import MISSING, file_digest, folder_digest
from pairbench.inputs.python_code import Code
from pairbench.inputs.python_names import load_object

HEAD = "import concurrent.futures, functools, glob, os, sqlite3\nfrom pathlib import Path\n"
READ = "Path('rate.txt').read_text()"


def run(work, name="f"):
    """What the function returns, and the names of the files that it depends on."""
    reference = f"{work.path}/reading:{name}"
    code = Code.read(reference)
    return load_object(reference)(), {path.name: digest for path, digest in code.opened().items()}


@pytest.mark.parametrize(
    "body",
    [
        f"def f(): return {READ}",
        f"RATE = {READ}\ndef f(): return RATE",
        f"@functools.cache\ndef rate(): return {READ}\ndef f(): return rate()",
        f"def f(): return concurrent.futures.ThreadPoolExecutor().submit(lambda: {READ}).result()",
        "def f(): return os.read(os.open('rate.txt', os.O_RDONLY), 9).decode()",
    ],
)
def test_a_file_counts_for_every_run_and_an_edit_is_read(work, body):
    work.write("reading.py", HEAD + body)
    for rate in "12":
        file = work.write("rate.txt", rate)
        assert run(work) == run(work) == (rate, {"rate.txt": file_digest(file)})


@pytest.mark.parametrize(
    "listing",
    [
        "os.listdir('pages')",
        "os.scandir('pages')",
        "next(os.walk('pages'))[2]",
        "glob.glob('*.md', root_dir='pages')",
        "Path('pages').iterdir()",
        "Path('pages').glob('*.md')",
        "Path().rglob('*.md')",
    ],
)
def test_a_file_that_is_added_to_a_listed_folder_counts(work, listing):
    work.write("pages/a.md", "")
    work.write("reading.py", f"{HEAD}COUNT = len(list({listing}))\ndef f(): return COUNT")
    count, first = run(work)
    assert count == len(first) == 1
    for other in ("pages/a.md", "notes.txt", "provenance/x/log.jsonl", "data/x/report/report.md"):
        work.write(other, "Text")
    assert run(work) == (1, first)
    work.write("pages/b.md", "")
    count, second = run(work)
    assert count > 1 and second.keys() == first.keys() and second != first


def test_a_folder_that_the_code_fills_does_not_count(work):
    work.write("sent/0.txt", "")
    work.write("reading.py", HEAD + "def f(): Path(f'sent/{len(os.listdir(\"sent\"))}.txt').write_text('')")
    assert not run(work)[1]
    assert not run(work)[1]


def test_a_file_counts_only_for_the_code_that_reads_it(work):
    work.write("rate.txt", "1")
    work.write("limit.txt", "2")
    body = f"LIMIT = Path('limit.txt').read_text()\ndef f(): return {READ}\ndef g(): return LIMIT"
    work.write("reading.py", HEAD + body)
    assert [list(run(work, name)[1]) for name in "fgf"] == [["rate.txt"], ["limit.txt"], ["rate.txt"]]


def test_keys_and_the_codes_own_files_do_not_count_but_a_missing_file_does(work):
    work.write(".env", "KEY=1")
    work.write("count.txt", "1")
    body = """
def f():
    import wave
    Path(".env").read_text(), Path(os.__file__).read_text()
    Path("count.txt").write_text(Path("count.txt").read_text() + "1")
    sqlite3.connect("new.db").execute("create table t (n)")
    try:
        open("extra.json")
    except OSError:
        pass
"""
    work.write("reading.py", HEAD + body)
    assert run(work)[1] == {"extra.json": MISSING}


def test_a_database_counts_unless_the_code_changes_it(work):
    sqlite3.connect(work.path / "shop.db").execute("create table t (n)")
    body = """
def f(): return sqlite3.connect("file:shop.db?mode=ro", uri=True).execute("select * from t").fetchall()
def g(): sqlite3.connect("shop.db").execute("create table u (n)")
"""
    work.write("reading.py", HEAD + body)
    assert list(run(work)[1]) == ["shop.db"]
    assert not run(work, "g")[1]


def test_a_digest_is_the_same_in_another_folder_and_with_other_line_ends(tmp_path):
    for folder, text in {"a": b"1\n2\n", "b": b"1\r\n2\r\n", "c": b"1\n3\n"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x.py").write_bytes(text)
    a, b, c = (folder_digest(tmp_path / folder, "*.py") for folder in "abc")
    assert a == b != c
