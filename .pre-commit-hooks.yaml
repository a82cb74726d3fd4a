- id: ues-skills-lint
  name: lint agent skills
  description: Find what would keep a skill from loading or firing.
  entry: ues skills lint --text
  language: python
  # Skills are checked against each other, and deleting any file can break a link.
  pass_filenames: false
  always_run: true
