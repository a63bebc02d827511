qnn_sdk: ${QNN_SDK_ROOT}
runners:
  et:
    kind: executorch
    android: ${EXECUTORCH:-~/executorch}/build-android
models:
  "{model}":
    matrix: {model: [smollm2_135m, qwen3-0_6b, qwen3-1_7b, gemma3-1b]}
    runner: et
    context: 1024
    build: # runs only when the export is missing or out of date
      cwd: ${EXECUTORCH:-~/executorch}
      argv: [python, examples/qualcomm/oss_scripts/llama/llama.py, --compile_only,
             --build_folder, build-android, --soc_model, "{soc}", --decoder_model, "{model}",
             --model_mode, kv, --max_seq_len, 1024, --prompt, Hello, --artifact, "{path}"]
      timeout: 4h
    variants: # the folder's name tells the runner the model's family
      - {soc: 8gen3, path: "exports/8gen3/{model}"}
      - {soc: 8elite, path: "exports/8elite/{model}"}
