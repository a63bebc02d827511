"""ExecuTorch, through qnn_llama_runner."""
