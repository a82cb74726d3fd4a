def test_a_trial_whose_worker_dies_keeps_its_source_and_judge(lab):
    lab.tasks()
    lab.agent("solve(); result()")
    lab.write("conftest.py", "import os\ndef pytest_runtest_call(): os._exit(1)")
    summary = lab.pytest("--ues-mode=ues", "--ues-runs=1", "-n1", "-pconftest").summary
    [trial] = summary["cases"]
    assert (trial["status"], trial["source"], trial["judge"]) == ("error", "synthetic", "fake")
    assert summary["provenance"]["source"] == "synthetic"
