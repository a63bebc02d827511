# What a release must show, whichever devices turned up. `pytest-npu signoff npu-results` judges it.
socs: [8gen3, 8elite]
models: [smol-*]
suites: [suites/smoke.npu.yaml, suites/accuracy.npu.yaml]
