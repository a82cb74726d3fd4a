skills: []
tasks:
  - id: notes
    setup: echo draft > old.txt
    env: {TOPIC: tax}
    prompt: echo $TOPIC > plan.txt
    turns:
      - prompt: rm old.txt; printf '\377' > logo.bin; ln -s plan.txt link; mkdir empty
        checks: [{changed: old.txt, weight: 2}]
    checks:
      - {file: plan.txt, contains: tax, turn: 1}
      - {file: link, contains: tax}
      - {file: README.md}
    threshold: 0.8
