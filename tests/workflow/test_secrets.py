import json

from ues.workflow.items import gates, leases, progress
from ues.workflow.items.checks import verify_command
from ues.workflow.items.item import WorkItem
from ues.workflow.items.planning import import_plan
from ues.workflow.plans.plan import PlanFile

KEY = "made-up-0a1b2c3d4e5f"


def test_no_file_of_a_work_item_holds_a_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    (tmp_path / "a.txt").write_text("a")
    check = "printenv SHOP_API_KEY && grep -q a a.txt"
    task = {"id": "t", "title": "Do", "files": ["a.txt"], "acceptance": ["It is done"]}
    item = WorkItem.create(tmp_path, "item")
    item.plan_file.write_text(
        json.dumps({"goal": "G", "tasks": [task | {"verification": [check]}]})
    )
    import_plan(item, PlanFile.load(item.plan_file))
    gates.approve_plan(item, f"read with {KEY}")
    leases.fail(item, "t", leases.start(item, "t")["runId"], f"refused {KEY} " * 500)
    run_id = leases.start(item, "t")["runId"]
    verify_command(item, "t", run_id, ["echo", KEY, "--password", "plain-words"])
    assert verify_command(item, "t", run_id)[0].output == "[redacted]\n"
    progress.add_note(item, "blockers", f"rotate {KEY}")
    progress.unblock(item, f"rotate {KEY}")
    gates.complete(item, "t", run_id, f"done with {KEY}", f"# Report\n{KEY}")
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert KEY.encode() not in file.read_bytes(), file
    assert "plain-words" not in item.journal.file.read_text()
