# The runners and models that suites/ runs. `./dev demo` and `./dev lab` fetch them into this folder.
runners:
  llama:
    kind: llama.cpp
    linux: llama.cpp
    macos: llama.cpp
    # The lab's phones run this machine's programs. A real phone needs an Android build.
    android: ${LLAMA_ANDROID:-llama.cpp}

models:
  smol-f16:
    runner: llama
    path: models/smol-f16.gguf
    backend: cpu
  smol-{quant}:
    matrix: {quant: [q8_0, q4_0]}
    runner: llama
    path: "models/smol-{quant}.gguf"
    backend: cpu
    reference: smol-f16
