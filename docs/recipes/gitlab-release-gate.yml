# Add to .gitlab-ci.yml, and set the CI/CD variable UES_SOURCE.
ues-release-gate:
  image: python:3.12
  rules:
    - if: $CI_COMMIT_TAG
    - if: $CI_PIPELINE_SOURCE == "web"
  variables:
    GIT_DEPTH: "0"  # a gate that installs the project clones this checkout
  before_script:
    - pip install "pytest-ues @ ${UES_SOURCE:?set it to the git+https URL of UES}"
    # Install here whatever else your gates need.
  script:
    - ues release-gate --collect --text
  artifacts:
    when: always
    paths: [reports/release/]
