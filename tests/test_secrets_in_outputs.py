"""No interface shows a credential that a case let slip."""

import json

KEY = "made-up-0a1b2c3d4e5f"
CHECKS = """
import os
KEY = os.environ["SHOP_API_KEY"]
def fails(scenario):
    print("sent", KEY)
    raise RuntimeError(f"teapot {KEY}")
def crashes(scenario):
    raise BaseException(f"kettle {KEY}")
"""


def test_the_terminal_and_every_file_of_a_run_are_masked(cli, tmp_path):
    (tmp_path / "suites/s").mkdir(parents=True)
    (tmp_path / "suites/s/checks.py").write_text(CHECKS)
    tasks = [{"id": n, "objective": "o", "check": f"checks.py::{n}"} for n in ("fails", "crashes")]
    (tmp_path / "suites/s/c.json").write_text(json.dumps({"tasks": tasks}))
    options = "--ues-suite s --ues-summary s.json --ues-report r.md --junitxml j.xml"
    options += " -o junit_logging=all -p no:playwright"
    done = cli(*options.split(), script="pytest", env={"SHOP_API_KEY": KEY})
    for text in (done.out, *((tmp_path / f).read_text() for f in ("s.json", "r.md", "j.xml"))):
        assert "teapot" in text
        assert "kettle" in text
        assert KEY not in text


def test_a_pack_masks_its_task_and_names_what_it_leaves_out(cli, tmp_path):
    (tmp_path / "postage.py").write_bytes("def postage(): ...  # Gebühr\n".encode("latin-1"))
    (tmp_path / "Rates.cs").write_bytes("int Postage() { return 1; }\n".encode("utf-16"))
    (tmp_path / "AGENTS.md").write_text("Log in with password=Made2031up!\n")
    for form in ("--text", "--json"):
        out = cli("context", f"postage fails for {KEY}", form, env={"SHOP_API_KEY": KEY}).out
        assert "postage.py" in out
        assert "Rates.cs" in out
        assert "AGENTS.md" in out
        assert KEY not in out
        assert "Made2031up" not in out
