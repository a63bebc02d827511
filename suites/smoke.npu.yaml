# Does each model answer, and how fast? This takes a few seconds a model.
defaults: {timeout: 5m}
cases:
  capital:
    generate: {prompt: "What is the capital of France?", max_tokens: 24}
    expect: {contains: Paris}
  speed:
    bench: {prompt_tokens: 32, max_tokens: 16, warmup: 0, repeats: 2}
  perplexity:
    perplexity: {text: data/orchard.txt, context: 128}
    expect:
      perplexity: {max: 60}
