version: 1
description: Work on a command-line tool in Python.
episodes:
  - id: crash-on-a-log-line
    task: |
      logstat crashes on samples/access.log. Fix it.

      Traceback (most recent call last):
        File "logstat/stats.py", line 37, in summarise
          for entry in entries:
        File "logstat/parser.py", line 56, in __iter__
          entry = parse_line(line)
        File "logstat/parser.py", line 40, in parse_line
          size=int(match["size"]),
      ValueError: invalid literal for int() with base 10: '-'
    repository: ../../../fixtures/repos/logstat
    recording: ../../../fixtures/episodes/crash-on-a-log-line.json
    setup:
      - path: logstat/parser.py
        old: size=0 if match["size"] == "-" else int(match["size"]),
        new: size=int(match["size"]),
    attempts:
      - steps:
          - say: I'll reproduce it first.
            bash: {command: python -m logstat samples/access.log}
          - needs: ["invalid literal for int() with base 10: '-'"]
            read: {path: logstat/parser.py}
          - say: The size is taken as a number. I'll see which lines have a dash there.
            needs: ['(?P<size>\S+)']
            grep: {pattern: '" \d{3} - ', path: samples}
          - say: They are 304s with no body; in this format a dash means no bytes.
            needs: ['HTTP/1.1" 304 - ']
            edit:
              path: logstat/parser.py
              old: size=int(match["size"]),
              new: size=0 if match["size"] == "-" else int(match["size"]),
          - read: {path: tests/test_parser.py}
          - needs: ["200 5120 0.042"]
            edit:
              path: tests/test_parser.py
              old: |
                def test_unreadable_lines_are_counted(tmp_path):
              new: |
                def test_a_dash_is_no_bytes():
                    assert parse_line(LINE.replace("200 5120", "304 -")).size == 0


                def test_unreadable_lines_are_counted(tmp_path):
          - bash: {command: python -m pytest -q}
          - needs: ["17 passed"]
            bash: {command: python -m logstat samples/access.log}
        answer:
          say: >-
            A response with no body logs its size as a dash, which the parser took for a number. It
            now counts as 0 bytes. The sample is summarised, and all 17 tests pass.
          needs: ["17 passed", "p95_ms"]
        check: python -m pytest -q && python -m logstat samples/access.log

  - id: top-option
    task: Add a --top N option to logstat that shows only the N busiest rows.
    repository: ../../../fixtures/repos/logstat
    recording: ../../../fixtures/episodes/top-option.json
    attempts:
      - steps:
          - glob: {pattern: "**/*.py"}
          - needs: ["logstat/cli.py"]
            read: {path: logstat/cli.py}
          - say: I'll check that the rows are already in order.
            needs: ["rows = summarise(entries, options.by)"]
            read: {path: logstat/stats.py}
          - needs: ["the busiest first"]
            edit:
              path: logstat/cli.py
              old: |2
                    parser.add_argument("--format", choices=FORMATS, default="table")
              new: |2
                    parser.add_argument("--top", type=int, metavar="N", help="only the N busiest rows")
                    parser.add_argument("--format", choices=FORMATS, default="table")
          - edit:
              path: logstat/cli.py
              old: rows = summarise(entries, options.by)
              new: "rows = summarise(entries, options.by)[: options.top]"
          - read: {path: README.md}
          - edit:
              path: README.md
              old: "| `--format table"
              new: "| `--top N` | Only the N busiest rows. |\n| `--format table"
          - needs: ["samples/access.log"]
            bash: {command: python -m logstat samples/access.log --top 3 && python -m pytest -q}
        answer:
          say: logstat takes --top N, and the README lists it. The sample shows three rows, and the tests pass.
          needs: ["/products", "16 passed"]
        check: test "$(python -m logstat samples/access.log --top 3 | wc -l)" = 4

  - id: hours-in-mixed-zones
    task: >-
      The report by hour looks wrong for samples/access.log: the log ends before 12:00 UTC, yet
      there is a row for 12:00. Investigate and fix the bug.
    repository: ../../../fixtures/repos/logstat
    recording: ../../../fixtures/episodes/hours-in-mixed-zones.json
    attempts:
      - steps:
          - bash: {command: python -m logstat samples/access.log --by hour}
          - say: There is the row. I'll look at the log itself.
            needs: ["2025-03-03 12:00"]
            read: {path: samples/access.log}
          - say: Some lines are stamped +0100 and the others +0000. How is the hour worked out?
            needs: ["+0100]", "+0000]"]
            grep: {pattern: "hour|strftime|strptime", path: logstat}
          - needs: ["logstat/stats.py"]
            read: {path: logstat/stats.py}
          - say: The key is formatted in each line's own zone. I'll convert to UTC first.
            edit:
              path: logstat/stats.py
              old: entry.time.strftime("%Y-%m-%d %H:00")
              new: entry.time.astimezone(UTC).strftime("%Y-%m-%d %H:00")
          - bash: {command: python -m logstat samples/access.log --by hour}
          - say: I forgot the import.
            needs: ["name 'UTC' is not defined"]
            edit:
              path: logstat/stats.py
              old: |
                from dataclasses import dataclass
              new: |
                from dataclasses import dataclass
                from datetime import UTC
          - bash: {command: python -m logstat samples/access.log --by hour}
          - say: The stray row is gone. Now a test.
            needs: ["2025-03-03 11:00"]
            read: {path: tests/test_stats.py}
          - needs: ["def entry(path=", "NOON = datetime(2025, 3, 3, 12"]
            edit:
              path: tests/test_stats.py
              old: |
                def test_a_class_of_statuses():
              new: |
                def test_hours_are_in_utc():
                    berlin = datetime.fromisoformat("2025-03-03T13:30+01:00")
                    [row] = summarise([entry(), entry(time=berlin)], by="hour")
                    assert (row.key, row.requests) == ("2025-03-03 12:00", 2)


                def test_a_class_of_statuses():
          - bash: {command: python -m pytest}
        answer:
          say: >-
            The log mixes +0000 and +0100, and hours were formatted in each line's own zone. They
            are now in UTC, with a test. All 17 tests pass.
          needs: ["17 passed"]
        check: python -m pytest -q && ! python -m logstat samples/access.log --by hour | grep 12:00
