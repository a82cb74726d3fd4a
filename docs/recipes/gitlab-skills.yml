# Add to .gitlab-ci.yml, and set the CI/CD variable UES_SOURCE.
ues-skills:
  image: python:3.12
  before_script:
    - pip install "pytest-ues @ ${UES_SOURCE:?set it to the git+https URL of UES}"
  script:
    - pytest --ues-suite skills --ues-report reports/skills.html --junitxml reports/skills.xml
  artifacts:
    when: always
    expose_as: UES report
    paths: [reports/skills.html]
    reports:
      junit: reports/skills.xml
