version: 1
episodes:
  - id: wrong-rate
    task: The tax rate should be 19.
    repository: repo
    recording: wrong-rate.json
    attempts:
      - steps:
          - read: {path: tax.txt}
          - edit: {path: tax.txt, old: RATE = 16, new: RATE = 19}
        answer: {say: The rate is 19.}
        check: grep -q "RATE = 19" tax.txt
