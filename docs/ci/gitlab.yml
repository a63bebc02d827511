# Copy to .gitlab-ci.yml.
# Yours to supply: ./build.sh, which puts in build/ what the manifest points at; requirements.txt,
# which names pytest-npu; and runners tagged `npu` that reach the devices.
stages: [build, test, signoff]

default:
  image: python:3.12
  before_script:
    - python3 -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt

# GitLab reads its matrix before any job runs, so this list repeats `socs:` in signoff.yaml.
# If one is left out here, the sign-off says INCOMPLETE.
.each-soc: &each-soc
  stage: test
  tags: [npu]
  parallel:
    matrix:
      - SOC: [8gen3, 8elite, xelite]

# Once for all SoCs, so that every job tests the same files.
build:
  stage: build
  tags: [npu]
  script:
    - ./build.sh
  artifacts:
    paths: [build]

# Needs the files and no device.
preflight:
  <<: *each-soc
  script:
    - pytest-npu preflight --soc "$SOC"

test:
  <<: *each-soc
  timeout: 2h
  # The sign-off decides, since only it knows the waivers; no failure here escapes it.
  allow_failure: true
  script:
    - >-
      pytest --soc "$SOC" suites/
      --npu-build-id "$CI_COMMIT_SHA" --npu-baseline baselines/main.json
  artifacts:
    when: always
    paths: [npu-results]

# Needs no device and no model file.
signoff:
  stage: signoff
  when: always
  dependencies: [test]
  script:
    - pytest-npu signoff npu-results/ --build-id "$CI_COMMIT_SHA" --out npu-results/signoff
  artifacts:
    when: always
    paths: [npu-results]
    reports:
      junit: npu-results/signoff/junit.xml
